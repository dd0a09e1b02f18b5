// A program may leave the library and then poll its memory with plain loads. What it polls for lies
// unread while the progress thread stands by. Once that has happened, for a while the thread stays
// on watch, and each wait mutes it from start to end, at the price of three system calls.
#pragma once

#include <atomic>
#include <mutex>

#include "base/clock.h"
#include "progress/poller.h"

namespace transom {

// Any thread may use it.
class HandOver : Immovable {
 public:
  // It keeps `is_on` true for as long as waits are to call take_over().
  HandOver(Sleeper& sleeper, std::atomic<bool>& is_on) : sleeper_(sleeper), is_on_(is_on) {}

  // These two are for the progress thread.
  void note_late_service();
  bool may_be_muted();

  // If the first returns true, the wait calls the second at its end.
  bool take_over();
  void hand_back();

 private:
  std::mutex mutex_;  // for the sleeper's muting too
  Sleeper& sleeper_;
  std::atomic<bool>& is_on_;
  unsigned waits_in_place_ = 0;
  unsigned waits_in_a_row_ = 0;
  Clock::time_point handed_back_;
  Clock::time_point until_;
  Clock::duration period_{};
};

}  // namespace transom
