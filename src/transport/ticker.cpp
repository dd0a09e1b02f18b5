#include "transport/ticker.h"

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

Ticker::Ticker(Poller& poller, std::function<void()> tick)
    : timer_(make_timer()), watch_(poller, timer_.get(), *this), tick_(std::move(tick)) {}

void Ticker::set_interval(std::chrono::nanoseconds interval) {
  if (std::exchange(interval_, interval) == interval) return;
  const timespec time{interval.count() / std::nano::den, interval.count() % std::nano::den};
  const itimerspec schedule{time, time};
  timerfd_settime(timer_.get(), 0, &schedule, nullptr);
}

void Ticker::ready(bool /*writable*/) {
  uint64_t ticks = 0;
  if (read(timer_.get(), &ticks, sizeof ticks) <= 0) return;
  // A full interval must pass before the next, however late this one is.
  set_interval(std::exchange(interval_, {}));
  tick_();
}

}  // namespace transom
