// A request to another PE's progress thread. It uses its own connection, so it needs no context,
// leaves no state behind, and can be destroyed at any time.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "base/clock.h"
#include "control/control_plane.h"

namespace transom {

class Query {
 public:
  // A query to a stopped PE does not time out.
  Query(const ControlPlane& control, int pe, ControlKind kind, uint64_t subject,
        std::string_view payload = {});

  // Never blocks. Returns whether the query has ended, with or without a reply.
  bool step();
  const ControlPayload* reply() const { return filled_ == reply_.size() ? &reply_ : nullptr; }
  Verdict verdict() const { return verdict_; }

  // For one that has ended without a reply: why, and whether this PE lacked a socket.
  const std::string& failure() const { return failure_; }
  bool lacks_socket() const { return dialer_.lacks_socket(); }

 private:
  Dialer dialer_;
  Descriptor socket_;
  Verdict verdict_ = Verdict::no;
  std::string failure_ = "it closed the connection";
  ControlPayload reply_{};
  size_t filled_ = 0;
};

// Reads the aligned 64-bit `word` on `pe`.
Query read_word(const ControlPlane& control, int pe, Address word);
void serve_words(ControlPlane& control, const SymmetricMemory& memory);

// Asks each of `pes`, many at a time, and gives `take` the replies that come within `timeout`. It
// gives up early once `is_obsolete` returns true.
void ask_each(std::span<const int> pes, const std::function<Query(int pe)>& ask,
              const std::function<void(int pe, const ControlPayload&)>& take,
              const std::function<bool()>& is_obsolete,
              Clock::duration timeout = std::chrono::seconds(1));

}  // namespace transom
