// Decides when a context's batches leave. A lone operation should leave at once, and one of many
// should wait for the others, but a program does not say which it is making. So this goes by the
// times of the operations so far. A burst is a run of them with no wait, and less than half a
// send's time between two; a stream is a long burst.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/clock.h"

namespace transom {

enum class BurstVerdict : uint8_t {
  send,
  hold,
  send_all,  // it ends a burst whose other operations were held
  stream,
};

class BurstDetector {
 public:
  static constexpr unsigned longest_short_burst = 16;
  // A program that has made no operation for this long is taken to have stopped making them.
  static constexpr std::chrono::microseconds pause{50};

  // Before an operation, unless is_streaming(). In a session the program has asked for batches.
  BurstVerdict begin(Clock::time_point now, bool waited, bool in_session);
  // After that operation. Time that it spent waiting for room is thus no gap in the burst.
  void end(Clock::time_point now);
  // Has the next operation begin a new burst.
  void interrupt() { interrupted_ = true; }
  uint64_t burst_number() const { return bursts_; }

  // A batch is being held. From now on review() must be called until the hold is over.
  void hold(bool as_stream);
  bool is_holding() const { return holding_; }
  bool is_streaming() const { return streaming_; }

  enum class Review : uint8_t { keep, send, release };

  // `grown` says whether any of the `batches` has since the last review.
  Clock::time_point next_review() const { return next_review_; }
  Review review(Clock::time_point now, bool grown, size_t batches);
  // Ends the hold.
  void release(Clock::time_point now);

 private:
  Clock::time_point begun_;  // the latest operation
  Clock::time_point ended_;
  BurstVerdict verdict_ = BurstVerdict::send;
  Clock::duration send_time_ = std::chrono::microseconds(4);

  uint64_t bursts_ = 0;
  unsigned length_ = 0;
  unsigned last_length_ = 0;
  unsigned repeats_ = 0;  // of that length, in a row
  bool interrupted_ = false;

  // After a hold has kept the program waiting, so many operations leave at once.
  unsigned sends_due_ = 0;
  unsigned penalty_ = 4;

  bool holding_ = false;
  bool streaming_ = false;
  Clock::time_point held_since_;
  Clock::time_point last_sent_;
  Clock::time_point next_review_;
};

}  // namespace transom
