#include "progress/timer.h"

#include <sys/timerfd.h>

#include <cerrno>

#include "base/error.h"

namespace transom {
namespace {

Descriptor make_timer() {
  Descriptor timer =
      open_descriptor([] { return timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC); });
  if (!timer) fail("cannot create a timer: ", Errno{errno}, "; raise ulimit -n");
  return timer;
}

}  // namespace

Timer::Timer(Poller& poller, std::function<void()> tick)
    : timer_(make_timer()), watch_(poller, timer_.get(), *this), tick_(std::move(tick)) {}

void Timer::set_interval(std::chrono::nanoseconds interval) {
  if (std::exchange(interval_, interval) == interval) return;
  const timespec time{interval.count() / std::nano::den, interval.count() % std::nano::den};
  const itimerspec schedule{time, time};
  timerfd_settime(timer_.get(), 0, &schedule, nullptr);
}

void Timer::ready(bool /*writable*/) {
  uint64_t ticks = 0;
  if (read(timer_.get(), &ticks, sizeof ticks) <= 0) return;
  // Restart the timer, so that a full interval passes between ticks even after a late one.
  set_interval(std::exchange(interval_, {}));
  tick_();
}

}  // namespace transom
