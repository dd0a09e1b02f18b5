// The one waiting loop: it spins, then yields, then sleeps, and serves other PEs all the while.
#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <functional>
#include <string>

#include "base/clock.h"
#include "base/cpu.h"
#include "base/health.h"
#include "base/owned.h"
#include "base/signals.h"
#include "progress/background.h"
#include "progress/task.h"

namespace transom {

// The public name of the call that this thread made last, for reports.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const char* current_call;

// Set by every wait of this thread, and cleared by whoever wants to know of the next.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local bool has_waited;

// When this thread first had to wait for more than a moment. A profile clears it at the start of a
// call, and so can time every slow call without reading the clock in the fast ones.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Clock::time_point slow_since;

// The progress work that a waiting thread does for other PEs.
class Progress : Immovable {
 public:
  // Handles arrivals and sends pending batches. Returns whether there was any work.
  bool poll() { return poll_as(Poll::waiting); }

  // For a thread that makes operations one after another. If it serves its peers now and then, the
  // progress thread need not take its core to do so.
  void serve_between_batches();

  // Every poll advances it too.
  Background& background() { return background_; }
  // After background().add(). The progress thread takes the work up within two ticks, or
  // `at_once`.
  virtual void announce_background(bool at_once) = 0;

  // Sleeps while the progress thread polls. Returns whether that thread had any work.
  virtual bool sleep(std::chrono::nanoseconds time) = 0;

  // Whether PEs outnumber cores. If so, the awaited PE may need this core.
  bool oversubscribed() const { return oversubscribed_; }

  // Makes every current and later wait call `end`, which does not return. An exception would free
  // buffers that transfers still use. One thread calls this, once.
  using End = void (*)(const std::string& cause);
  void interrupt(const std::string& cause, End end) {
    end_ = end;
    job_.set_failed(cause);
  }

  // Whether a thread is in a wait that will notice interrupt() as soon as it gets a core.
  bool has_long_wait() const { return long_waits_.load(std::memory_order_relaxed) != 0; }

  // Waits that last `time` call `report` with their description. Set this before any wait.
  using Description = std::function<std::string()>;
  void report_waits(Clock::duration time, std::function<void(const Description&)> report) {
    report_time_ = time;
    report_ = std::move(report);
  }

  Clock::duration report_time() const { return report_time_; }

  // While a question is set, long waits call `answer` with their description. Set that before any.
  void answer_questions(std::function<void(const Description&)> answer) {
    answer_ = std::move(answer);
  }
  // Release: publishes answer_ to report().
  void set_question(bool asked) { asked_.store(asked, std::memory_order_release); }

  // A long wait calls this now and then.
  template <class Describe>
  void report(const Describe& describe, bool is_overdue) const {
    // Acquire: pairs with set_question().
    if (asked_.load(std::memory_order_acquire)) answer_(std::cref(describe));
    if (is_overdue) report_(std::cref(describe));
  }

 protected:
  // `in_place` is a wait that has taken over from the progress thread.
  enum class Poll : uint8_t { between_batches, waiting, in_place };

  explicit Progress(bool oversubscribed) : oversubscribed_(oversubscribed) {}
  ~Progress() = default;

  // Until this is called, waits spin without polling, which suits a job on one host. Relaxed: a
  // poll takes the lock.
  void start_polling() { connected_.store(true, std::memory_order_relaxed); }

  // Whether each wait is to tell the progress thread of its start and its end; see HandOver.
  std::atomic<bool> hands_over_ = false;

 private:
  friend class Backoff;

  bool poll_as(Poll poll) {
    has_waited = true;
    const bool moved = connected_.load(std::memory_order_relaxed) && poll_connections(poll);
    return background_.advance() || moved;
  }

  virtual bool poll_connections(Poll poll) = 0;
  virtual bool take_over() = 0;
  virtual void hand_back() noexcept = 0;

  std::atomic<bool> connected_ = false;
  Background background_;
  std::atomic<unsigned> long_waits_ = 0;
  bool oversubscribed_;
  Health job_;
  End end_ = nullptr;
  std::function<void(const Description&)> report_;
  std::function<void(const Description&)> answer_;
  std::atomic<bool> asked_ = false;
  Clock::duration report_time_ = Clock::duration::max();
};

class Backoff : Immovable {
 public:
  explicit Backoff(Progress& progress) : progress_(progress) {}
  ~Backoff() {
    if (in_place_ || is_long_) [[unlikely]] {
      leave();
    }
  }

  // `describe` says what is awaited, if a hang report is due. Returns true now and then, after
  // updating waited(); the caller should then check for failures that end the wait.
  template <class Describe>
  bool pause(Describe&& describe) {
    rest();
    if (++pauses_ % pauses_per_review != 0 && !sleeps_) [[likely]] {
      return false;
    }
    progress_.report(describe, review());
    return true;
  }

  Clock::duration waited() const { return waited_; }

  // Restarts the backoff from spinning, because the awaited operation has made progress.
  void reset() {
    spins_ = 0;
    idle_since_ = {};
    sleeps_ = false;
  }

 private:
  // Reading the clock takes longer than a spin.
  static constexpr unsigned spins_per_look = 32;
  static constexpr unsigned pauses_per_review = 1024;

  void rest() {
    if (!sleeps_ && poll()) return reset();
    if (++spins_ < spins_per_look && !progress_.oversubscribed()) return relax_cpu();
    yield_or_sleep();
  }

  bool poll() {
    if (progress_.hands_over_.load(std::memory_order_relaxed) && !in_place_) [[unlikely]] {
      in_place_ = progress_.take_over();
    }
    return progress_.poll_as(in_place_ ? Progress::Poll::in_place : Progress::Poll::waiting);
  }

  void hand_back() {
    if (std::exchange(in_place_, false)) [[unlikely]] {
      progress_.hand_back();
    }
  }

  void leave();
  void yield_or_sleep();
  bool review();

  Progress& progress_;
  CancellationBlocked uncancelled_{false};
  unsigned spins_ = 0;
  bool sleeps_ = false;
  bool in_place_ = false;
  bool is_long_ = false;
  Clock::time_point idle_since_;

  unsigned pauses_ = 0;
  bool reported_ = false;
  Clock::time_point first_review_;
  Clock::duration waited_{};
};

template <std::derived_from<Task> SomeTask>
void wait_for(Progress& progress, SomeTask& task) {
  for (Task::Status status = task.advance(); status != Task::Status::finished;) {
    Backoff backoff(progress);
    while ((status = task.advance()) < Task::Status::stepped) {
      if (status == Task::Status::moved) backoff.reset();
      if (backoff.pause([&] { return task.describe(); })) task.review();
    }
  }
}

// `done` may throw, which is how a wait for a failed peer ends. `describe` completes the sentence
// "shmem_quiet has waited 5 s for ...".
template <class Done, class Describe>
void wait_until(Progress& progress, Done&& done, Describe&& describe) {
  for (Backoff backoff(progress); !done();) backoff.pause(describe);
}

}  // namespace transom
