// A question to another PE's service thread, from a thread that is in the middle of a wait. It
// takes a connection of its own, so it needs no context, leaves nothing behind, and can be dropped
// at any time.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "transport/socket/dialer.h"
#include "transport/socket/listener.h"

namespace transom {

using Reply = std::array<std::byte, 256>;

template <class Value>
Reply reply_of(const Value& value) {
  static_assert(sizeof value <= sizeof(Reply));
  Reply reply{};
  std::memcpy(reply.data(), &value, sizeof value);
  return reply;
}

class Query {
 public:
  explicit Query(Dialer dialer) : dialer_(std::move(dialer)) {}

  // It never blocks. Returns whether the query is over, with or without a reply.
  bool step();
  const Reply* reply() const { return filled_ == reply_.size() ? &reply_ : nullptr; }

 private:
  Dialer dialer_;
  Descriptor socket_;
  Reply reply_{};
  size_t filled_ = 0;
};

void send_reply(Visitor& visitor, const Reply& reply);

// Asks each of `pes`, many at a time, and gives `take` the replies that come within a second. It
// gives up early once `moot` returns true.
void ask_each(std::span<const int> pes, const std::function<Query(int pe)>& ask,
              const std::function<void(int pe, const Reply&)>& take,
              const std::function<bool()>& moot);

}  // namespace transom
