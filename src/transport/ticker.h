// Calls a function at intervals, on whichever thread drives the poller.
#pragma once

#include <functional>

#include "transport/poller.h"

namespace transom {

// Ticks that were missed, as while the process was stopped, come as one.
class Ticker final : Watcher {
 public:
  Ticker(Poller& poller, std::function<void()> tick);

  // With zero it stops.
  void set_interval(std::chrono::nanoseconds interval);

 private:
  void ready(bool writable) override;

  Descriptor timer_;
  Watch watch_;
  std::function<void()> tick_;
  std::chrono::nanoseconds interval_{};
};

}  // namespace transom
