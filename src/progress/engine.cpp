#include "progress/engine.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/signals.h"

namespace transom {
namespace {

// A program that looks once in a while, between computations, does not serve its peers well enough.
constexpr uint64_t enough_attempts = 8;

void set_timer(const Descriptor& timer, std::chrono::nanoseconds delay) {
  const itimerspec time{{}, {0, delay.count()}};
  timerfd_settime(timer.get(), 0, &time, nullptr);
}

}  // namespace

ProgressEngine::ProgressEngine(bool oversubscribed)
    : Progress(oversubscribed),
      wakeup_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      alarm_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)),
      summons_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
  if (!wakeup_ || !alarm_ || !summons_)
    fail("cannot create an event descriptor: ", Errno{errno}, "; raise ulimit -n");
}

void ProgressEngine::start(Duties& duties, const cpu_set_t& cpus) {
  duties_ = &duties;
  thread_ = start_service_thread("transom", [this, cpus] {
    sched_setaffinity(0, sizeof cpus, &cpus);
    // By default each of its sleeps could last 50 us longer than it asks for.
    prctl(PR_SET_TIMERSLACK, 5000);
    serve();
  });
}

void ProgressEngine::stop() noexcept {
  if (!thread_.joinable()) return;
  stopping_ = true;
  eventfd_write(wakeup_.get(), 1);
  thread_.join();
}

constinit thread_local const ProgressEngine* ProgressEngine::held = nullptr;

void ProgressEngine::lock() {
  if (try_lock()) return;
  queued_.fetch_add(1, std::memory_order_relaxed);
  mutex_.lock();
  held = this;
  ++locks_held;
  queued_.fetch_sub(1, std::memory_order_relaxed);
}

bool ProgressEngine::try_lock() {
  if (!mutex_.try_lock()) return false;
  held = this;
  ++locks_held;
  return true;
}

void ProgressEngine::unlock() {
  held = nullptr;
  --locks_held;
  mutex_.unlock();
}

void ProgressEngine::schedule(Task& task) {
  start_polling();
  task.next_scheduled_ = scheduled_.load();
  while (!scheduled_.compare_exchange_weak(task.next_scheduled_, &task)) continue;
  if (sleeps_without_tick_ && sleeps_without_tick_.exchange(false)) interrupt_sleep();
}

void ProgressEngine::announce_background(bool at_once) {
  // By then the call has returned, and a program that goes on to sleep has left its core.
  if (at_once) return summon(std::chrono::microseconds(15));
  if (sleeps_without_tick_) summon(tick / 2);
}

void ProgressEngine::summon(Clock::duration delay) {
  forget_attempts();
  sleeps_without_tick_ = false;
  if (!summoned_.exchange(true)) set_timer(summons_, delay);
}

// The thread looks for work afterwards, and so finds that of a summon() which has set no timer.
void ProgressEngine::take_summons() {
  eventfd_t unused = 0;
  eventfd_read(summons_.get(), &unused);
  summoned_ = false;
}

void ProgressEngine::cancel(Task& task) {
  const Access access(*this);
  take_scheduled_tasks();
  std::erase(tasks_, &task);
}

void ProgressEngine::take_scheduled_tasks() {
  if (scheduled_.load(std::memory_order_relaxed) == nullptr) return;
  poll_requested_ = true;
  for (Task* task = scheduled_.exchange(nullptr); task != nullptr; task = task->next_scheduled_) {
    tasks_.push_back(task);
  }
}

bool ProgressEngine::poll_everything(bool thorough) {
  take_scheduled_tasks();
  next_poll_ = Clock::time_point::max();
  bool moved = false;
  std::erase_if(tasks_, [&](Task* task) {
    const Task::Status status = task->advance();
    moved |= status == Task::Status::moved || status == Task::Status::stepped;
    return status == Task::Status::finished;
  });
  return duties_->poll(thorough) || moved;
}

void ProgressEngine::request_poll() {
  poll_requested_ = true;
  if (service_ == Service::watching) wake();
}

void ProgressEngine::request_poll_now() {
  poll_requested_ = true;
  if (service_ != Service::elsewhere) wake();
}

void ProgressEngine::defer(std::function<void()> action) {
  deferred_.push_back(std::move(action));
  has_deferred_ = true;
  wake();
}

bool ProgressEngine::sleep(std::chrono::nanoseconds time) {
  const uint64_t before = served_.load(std::memory_order_relaxed);
  std::this_thread::sleep_for(time);
  return served_.load(std::memory_order_relaxed) != before;
}

bool ProgressEngine::poll_connections(Poll poll) {
  const bool in_place = poll == Poll::in_place;
  if (!in_place) {
    attempts_.store(attempts_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }
  if (queued_.load(std::memory_order_relaxed) != 0 || !try_lock()) return false;
  const std::lock_guard lock(*this, std::adopt_lock);
  caller_waits_ = poll != Poll::between_batches;
  if (in_place) return poll_everything(false);
  polling_.store(true, std::memory_order_relaxed);
  // In the progress thread's place, look at everything once a tick.
  const bool moved = poll_everything(++polls_ % enough_attempts == 0 && keep_pace());
  polling_.store(false, std::memory_order_relaxed);
  // Otherwise every message that we take would also wake it, for nothing. And if we took a NIC's
  // event, no other comes until it asks for one.
  if (service_ != Service::elsewhere && (moved || relieved())) wake();
  return moved;
}

void ProgressEngine::hand_back() noexcept {
  // The wait may have taken a NIC's event, or begun work that needs a poll later.
  if (const Access access(*this, std::try_to_lock); access) {
    const bool wants_poll = duties_->prepare_to_sleep().has_value();
    caller_waits_ = false;
    if (poll_everything(false) || wants_poll || !tasks_.empty()) request_poll();
  } else {
    interrupt_sleep();
  }
  hand_over_.hand_back();
}

// One poll may fill a tick with a large transfer, and a second thread would only be in its way.
bool ProgressEngine::relieved() const {
  return polling_.load(std::memory_order_relaxed) ||
         attempts_.load(std::memory_order_relaxed) -
                 attempts_seen_.load(std::memory_order_relaxed) >=
             enough_attempts;
}

void ProgressEngine::serve() {
  for (bool left_alone = false;;) {
    if (has_deferred_) run_deferred();
    if (stopping_) return;
    if (relieved()) {
      left_alone = stand_by();
    } else {
      if (watch() && left_alone) hand_over_.note_late_service();
      left_alone = false;
      look_after_ = tick / 10;
    }
  }
}

// A waiting thread seldom says when it leaves, which would cost it a system call per operation.
// Nor does this one wake to look, which takes a twentieth of that thread's core. The waiting thread
// puts an alarm off for as long as it polls. Returns whether that has gone off.
bool ProgressEngine::stand_by() {
  forget_attempts();
  set_timer(alarm_, 2 * tick);
  standing_by_.store(true, std::memory_order_relaxed);
  std::array<pollfd, 3> sources{
      {{wakeup_.get(), POLLIN, 0}, {alarm_.get(), POLLIN, 0}, {summons_.get(), POLLIN, 0}}};
  // It does look, ever more rarely, while a nonblocking collective would stand still without it.
  look_after_ = std::min<std::chrono::nanoseconds>(2 * look_after_, tick);
  const timespec time{0, look_after_.count()};
  const bool looks = has_deferred_ || background().is_active();
  while (ppoll(sources.data(), sources.size(), looks ? &time : nullptr, nullptr) > 0) {
    if (sources[2].revents != 0) {
      take_summons();
      break;
    }
    if (sources[1].revents != 0) {
      forget_attempts();
      break;
    }
    eventfd_t unused = 0;
    eventfd_read(wakeup_.get(), &unused);
    if (stopping_ || has_deferred_) break;
  }
  standing_by_.store(false, std::memory_order_relaxed);
  return sources[1].revents != 0;
}

void ProgressEngine::forget_attempts() {
  attempts_seen_.store(attempts_.load(std::memory_order_relaxed), std::memory_order_relaxed);
}

// After every enough_attempts polls. Returns whether it has put the alarm off, which it does not
// while actions are deferred: only the progress thread runs those.
bool ProgressEngine::keep_pace() {
  const auto now = Clock::now();
  if (now - std::exchange(paced_, now) > 2 * tick) forget_attempts();
  if (now - postponed_ < tick || has_deferred_ || !standing_by_.load(std::memory_order_relaxed)) {
    return false;
  }
  postponed_ = now;
  set_timer(alarm_, 2 * tick);
  return true;
}

// Polls, and sleeps if nothing moved. Returns whether anything did.
bool ProgressEngine::watch() {
  const std::optional<Clock::duration> next_step = background().serve(tick);
  std::optional<Clock::duration> timeout;
  bool moved = false;
  {
    const std::lock_guard lock(*this);
    service_ = Service::elsewhere;
    caller_waits_ = false;
    moved = poll_everything(true);
    if (!moved) {
      timeout = duties_->prepare_to_sleep();
      moved = poll_everything(true);  // what came just before that would wake nobody
    }
    if (moved) {
      served_.fetch_add(1, std::memory_order_relaxed);
      timeout = Clock::duration::zero();
    } else if (sleeps_without_tick_ = true;
               std::exchange(poll_requested_, false) || has_deferred_ || !tasks_.empty() ||
               scheduled_ != nullptr || next_step || background().is_active()) {
      // Another task is likely to follow soon, and a tick is cheaper than being woken for each.
      sleeps_without_tick_ = false;
      service_ = Service::watching_and_ticking;
      timeout =
          std::clamp<Clock::duration>(next_poll_ - Clock::now(), {}, next_step.value_or(tick));
    } else {
      service_ = Service::watching;
    }
  }
  // A wait that has muted this thread may be held up, as by a queue's handler.
  if (hand_over_.may_be_muted())
    timeout = std::min<Clock::duration>(timeout.value_or(4 * tick), 4 * tick);
  if (timeout == Clock::duration::zero()) {
    while (queued_.load(std::memory_order_relaxed) != 0) sched_yield();
  } else {
    const auto [is_woken, is_summoned] = sleeper_.sleep(timeout, {wakeup_.get(), summons_.get()});
    eventfd_t unused = 0;
    if (is_woken) eventfd_read(wakeup_.get(), &unused);
    if (is_summoned) take_summons();
  }
  sleeps_without_tick_ = false;
  return moved;
}

void ProgressEngine::run_deferred() {
  std::vector<std::function<void()>> actions;
  {
    const std::lock_guard lock(*this);
    actions.swap(deferred_);
    has_deferred_ = false;
  }
  for (const auto& action : actions) action();
}

void ProgressEngine::wake() {
  service_ = Service::elsewhere;
  interrupt_sleep();
}

void ProgressEngine::interrupt_sleep() {
  const CancellationBlocked uncancelled;
  eventfd_write(wakeup_.get(), 1);
}

}  // namespace transom
