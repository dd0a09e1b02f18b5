// A peer that has shown the secret is still not believed: every number in its frames is checked.
#include <algorithm>

#include "fuzz/victim.h"
#include "transport/checks.h"

namespace transom::test {
namespace {

using Frame = std::vector<std::byte>;

constexpr size_t end_of_heap = Victim::heap_size;
constexpr SegmentId constants = SegmentId::first_static;

Frame frame(Header header, std::span<const std::byte> payload = {}) {
  if (header.size == 0) header.size = static_cast<uint32_t>(payload.size());
  Frame bytes(sizeof header + payload.size());
  std::memcpy(bytes.data(), &header, sizeof header);
  std::copy(payload.begin(), payload.end(), bytes.begin() + sizeof header);
  return bytes;
}

Header asking(Kind kind, uint64_t offset, SegmentId segment = SegmentId::heap) {
  return {.kind = kind, .segment = segment, .wants_reply = 1, .subject = offset};
}

Frame offer(Kind kind, uint64_t offset, uint32_t size, uint32_t rail = 0,
            SegmentId segment = SegmentId::heap) {
  return frame(asking(kind, offset, segment), bytes_of(Offer{{}, size, {.rail = rail}}));
}

Frame swap(uint64_t offset, uint32_t width, SegmentId segment = SegmentId::heap) {
  const AtomicBody body{1, 0, static_cast<uint32_t>(AtomicOp::swap), width};
  return frame(asking(Kind::atomic, offset, segment), bytes_of(body));
}

void expect_untouched(const Victim& victim) {
  EXPECT_TRUE(same(victim.heap(), Frame(end_of_heap)));
  EXPECT_TRUE(victim.constants_intact());
}

TEST(Frames, MeanTheSameHoweverTheyAreCut) {
  const Frame data = pattern(end_of_heap, 1);
  Frame stream;
  for (const Frame& each : {frame({.kind = Kind::put, .subject = 8}, std::span(data).subspan(8)),
                            frame({.kind = Kind::put}, std::span(data).first(8)),
                            frame(asking(Kind::get, 0), bytes_of(uint64_t{end_of_heap}))}) {
    stream.insert(stream.end(), each.begin(), each.end());
  }
  for (size_t step = 1; step <= stream.size(); ++step) {
    Victim victim;
    for (size_t at = 0; at < stream.size(); at += step) {
      victim.feed(std::span(stream).subspan(at, std::min(step, stream.size() - at)), step % 2 == 0);
    }
    ASSERT_TRUE(same(victim.take_output(), frame({.kind = Kind::reply, .subject = 3}, data)))
        << step;
  }
}

TEST(Frames, ABadRangeIsAnsweredWithAStatus) {
  const Frame word = pattern(8, 1);
  const Frame block = pattern(300, 1);
  const std::vector<Frame> requests{
      frame(asking(Kind::put, end_of_heap - 7), word),
      frame(asking(Kind::put, end_of_heap - 299), block),
      frame(asking(Kind::put, UINT64_MAX - 3), word),
      frame(asking(Kind::put, 0, SegmentId{200}), word),
      frame(asking(Kind::put, 0, constants), block),
      frame(asking(Kind::get, 1), bytes_of(uint64_t{end_of_heap})),
      frame(asking(Kind::get, UINT64_MAX), bytes_of(uint64_t{2})),
      frame(asking(Kind::get, 0, SegmentId::gpu), bytes_of(uint64_t{1})),
      frame(asking(Kind::get, 0, SegmentId{4}), bytes_of(uint64_t{1})),
      swap(end_of_heap, 4),
      swap(0, 8, constants),
      offer(Kind::rts_pull, end_of_heap - 9, 10),
      offer(Kind::rts_pull, 0, 10, 0, constants),
      offer(Kind::rts_push, UINT64_MAX - 4, 10),
      offer(Kind::rtr_req, 0, 10, 0, SegmentId{9})};
  Victim victim;
  for (size_t i = 0; i < requests.size(); ++i) {
    victim.feed(requests[i]);
    const Frame answer = victim.take_output();
    ASSERT_EQ(answer.size(), sizeof(Header)) << i;
    EXPECT_EQ(load_unaligned<Header>(answer.data()).status, Status::bad_range) << i;
  }
  expect_untouched(victim);
  victim.feed(frame(asking(Kind::put, end_of_heap - 8), word));
  EXPECT_EQ(load_unaligned<Header>(victim.take_output().data()).status, Status::ok);
  EXPECT_TRUE(same(victim.heap().last(8), word));
}

TEST(Frames, ABreachOfTheProtocolCutsThePeerOff) {
  const std::vector<std::pair<Frame, const char*>> breaches{
      {frame({.kind = Kind{99}}), "no known kind"},
      {frame({.kind = Kind::flush, .status = Status{99}}), "no known kind"},
      {frame({.kind = Kind::put, .size = max_payload + 1}), "the most is"},
      {frame({.kind = Kind::control, .size = small_payload + 1}), "the most is"},
      {frame(asking(Kind::get, 0), bytes_of(uint64_t{max_payload + 1})), "asked for a frame"},
      {frame(asking(Kind::get, 0), bytes_of(uint32_t{1})), "are due"},
      {swap(0, 2), "does not exist"},
      {swap(0, 0), "does not exist"},
      {swap(4, 8), "does not exist"},
      {frame(asking(Kind::atomic, 0), bytes_of(AtomicBody{1, 0, 99, 8})), "does not exist"},
      {frame({.kind = Kind::reply, .subject = 2}, pattern(8, 1)), "out of turn"},
      {frame({.kind = Kind::reply, .subject = 1}, pattern(9, 1)), "are due"},
      {offer(Kind::rts_pull, 0, 0), "more than was agreed"},
      {offer(Kind::rts_pull, 0, Victim::fragment_size + 1), "more than was agreed"},
      {offer(Kind::rtr_req, 0, 8, 2), "more than was agreed"},
      {frame({.kind = Kind::done, .subject = 0x7f}), "not under way"},
      {frame({.kind = Kind::done, .subject = 0}), "not under way"},
      {frame({.kind = Kind::ats, .subject = 0x100}), "out of turn"},
      {frame({.kind = Kind::done, .subject = 0x100}), "out of turn"}};
  for (const auto& [breach, words] : breaches) {
    Victim victim;
    victim.start_get(8);                // request 1
    victim.start_rendezvous(false, 8);  // fragment 0x100
    victim.feed(breach);
    EXPECT_TRUE(mentions(victim.verdict(), words));
    EXPECT_TRUE(mentions(victim.verdict(), "PE 1"));
    victim.feed(frame({.kind = Kind::put}, pattern(8, 1)));
    expect_untouched(victim);
    EXPECT_TRUE(victim.wind_up());
  }
}

TEST(Frames, APeerThatIgnoresItsCreditsCannotFillMemory) {
  for (const Frame& request : {frame(asking(Kind::get, 0), bytes_of(uint64_t{8})),
                               frame(asking(Kind::get, 0), bytes_of(uint64_t{end_of_heap})),
                               offer(Kind::rts_push, 0, 8), offer(Kind::rtr_req, end_of_heap, 8)}) {
    Victim victim;
    victim.set_reading(false);
    for (int i = 0; i < 10'000 && victim.verdict().empty(); ++i) victim.feed(request);
    EXPECT_NE(victim.verdict(), "");
    EXPECT_TRUE(victim.wind_up());
  }
}

}  // namespace
}  // namespace transom::test
