// A message of a collective may come before, after or around its receive.
#include "protocol/inbox.h"

#include <gtest/gtest.h>

#include <array>

namespace transom {
namespace {

using Message = std::array<std::byte, 10>;

Message counting_from(int first) {
  Message bytes;
  for (std::byte& each : bytes) each = static_cast<std::byte>(first++);
  return bytes;
}

TEST(Inbox, AReceiveMayBePostedAtAnyByte) {
  constexpr size_t first_range = 4;
  const Message sent = counting_from(1);
  for (size_t posted_at = 0; posted_at <= sent.size(); ++posted_at) {
    Inbox inbox;
    Message got{};
    const auto post = [&] {
      inbox.post(7, {std::span(got).first(first_range), std::span(got).subspan(first_range)});
    };
    for (size_t at = 0; at < sent.size(); ++at) {
      if (at == 0 || at == first_range)
        inbox.begin(7, at == 0 ? first_range : sent.size() - first_range);
      if (at == posted_at) post();
      EXPECT_EQ(inbox.is_posted(), at >= posted_at);
      EXPECT_EQ(inbox.landing().empty(), at < posted_at) << "only early bytes are copied twice";
      if (inbox.landing().empty() || at % 2 == 0) {
        inbox.store(std::span(sent).subspan(at, 1));
      } else {
        inbox.landing()[0] = sent[at];
        inbox.landed(1);
      }
    }
    if (posted_at == sent.size()) post();
    EXPECT_FALSE(inbox.is_posted() || inbox.has_backlog()) << posted_at;
    EXPECT_EQ(got, sent) << posted_at;
  }
}

TEST(Inbox, EarlyMessagesKeepTheirOrder) {
  Inbox inbox;
  for (int call = 0; call < 100; ++call) {
    inbox.begin(call, call % 2 * sizeof(Message));
    if (call % 2 == 1) inbox.store(counting_from(call));
  }
  for (int call = 0; call < 100; ++call) {
    Message got{};
    EXPECT_EQ(inbox.unclaimed(), call);
    inbox.post(call, Ranges::of(got.data(), call % 2 * sizeof got));
    EXPECT_FALSE(inbox.is_posted());
    EXPECT_EQ(got, call % 2 == 1 ? counting_from(call) : Message{});
  }
}

TEST(Inbox, NothingIsStoredOfAnotherCallOrPastTheEnd) {
  for (const auto& [signature, room] :
       {std::pair(8U, sizeof(Message)), {7U, sizeof(Message) - 1}}) {
    Inbox inbox;
    Message got{};
    inbox.post(7, Ranges::of(got.data(), room));
    inbox.begin(signature, sizeof got);
    inbox.store(counting_from(1));
    EXPECT_TRUE(inbox.is_posted());
    EXPECT_EQ(inbox.unclaimed(), signature);
    EXPECT_EQ(got, Message{});
  }
}

TEST(Inbox, OnceClosedItLeavesAHalfFilledReceiveAlone) {
  Inbox inbox;
  const Message sent = counting_from(1);
  Message got{};
  inbox.post(7, {got});
  inbox.begin(7, sizeof sent);
  inbox.store(std::span(sent).first(5));
  inbox.close();
  EXPECT_TRUE(inbox.landing().empty());
  inbox.store(std::span(sent).subspan(5));
  EXPECT_EQ(got[5], std::byte{0});
  EXPECT_FALSE(inbox.has_backlog());
}

}  // namespace
}  // namespace transom
