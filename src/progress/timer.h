// Calls a function at intervals, on whichever thread drives the poller.
#pragma once

#include <functional>

#include "progress/poller.h"

namespace transom {

// Missed ticks, as while the process was stopped, are merged into one.
class Timer final : Watcher {
 public:
  Timer(Poller& poller, std::function<void()> tick);

  // An interval of zero stops the timer.
  void set_interval(std::chrono::nanoseconds interval);

 private:
  void ready(bool writable) override;

  Descriptor timer_;
  Watch watch_;
  std::function<void()> tick_;
  std::chrono::nanoseconds interval_{};
};

}  // namespace transom
