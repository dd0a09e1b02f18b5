// The one waiting loop: it spins, then yields, then sleeps, and serves other PEs all the while.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <string>

#include "base/cpu.h"
#include "base/health.h"
#include "base/owned.h"
#include "base/signals.h"

namespace transom {

using Clock = std::chrono::steady_clock;

// The public name of the call that this thread made last, for reports.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local const char* current_call;

// What a waiting thread does for others.
class Progress : Immovable {
 public:
  // Serves what has arrived and sends what is held back. Returns whether anything moved.
  bool poll() { return connected_.load(std::memory_order_relaxed) && poll_connections(); }

  // Leaves the serving to the service thread meanwhile. Returns whether that had anything to do.
  virtual bool sleep(std::chrono::nanoseconds time) = 0;

  // With more PEs than cores, whoever we wait for may need this core.
  bool crowded() const { return crowded_; }

  // Has every wait, now or later, call `end`, which does not return. Throwing would free buffers
  // that transfers still use. One thread calls this, once.
  using End = void (*)(const std::string& cause);
  void interrupt(const std::string& cause, End end) {
    end_ = end;
    job_.set_failed(cause);
  }

  // Before any wait: those that last `time` go to `report`, which may ask what they are for.
  using Description = std::function<std::string()>;
  void report_waits(Clock::duration time, std::function<void(const Description&)> report) {
    report_time_ = time;
    report_ = std::move(report);
  }

  Clock::duration report_time() const { return report_time_; }
  void report(const Description& describe) const { report_(describe); }

 protected:
  explicit Progress(bool crowded) : crowded_(crowded) {}
  ~Progress() = default;

  // Until this is called a wait is a bare spin, as a job on one host wants. Relaxed: a poll takes
  // the lock.
  void start_polling() { connected_.store(true, std::memory_order_relaxed); }

 private:
  friend class Backoff;

  virtual bool poll_connections() = 0;

  std::atomic<bool> connected_ = false;
  bool crowded_;
  Health job_;
  End end_ = nullptr;
  std::function<void(const Description&)> report_;
  Clock::duration report_time_ = Clock::duration::max();
};

class Backoff {
 public:
  explicit Backoff(Progress& progress) : progress_(progress) {}

  // `describe` says what is awaited, if a report is due. Now and then this returns true, when
  // waited() is fresh and there is time to look for what else should end the wait.
  template <class Describe>
  bool pause(Describe&& describe) {
    rest();
    if (++pauses_ % pauses_per_review != 0 && !drowsy_) [[likely]] {
      return false;
    }
    if (review()) progress_.report(describe);
    return true;
  }

  Clock::duration waited() const { return waited_; }

  // What is awaited is under way, so stay alert.
  void reset() {
    spins_ = 0;
    idle_since_ = {};
    drowsy_ = false;
  }

 private:
  // Reading the clock takes longer than a spin.
  static constexpr unsigned spins_per_look = 32;
  static constexpr unsigned pauses_per_review = 1024;

  void rest() {
    if (!drowsy_ && progress_.poll()) return reset();
    if (++spins_ < spins_per_look && !progress_.crowded()) return relax_cpu();
    give_way();
  }

  void give_way();
  bool review();

  Progress& progress_;
  CancellationBlocked uncancelled_{false};
  unsigned spins_ = 0;
  bool drowsy_ = false;
  Clock::time_point idle_since_;

  unsigned pauses_ = 0;
  bool reported_ = false;
  Clock::time_point first_review_;
  Clock::duration waited_{};
};

// `done` may throw, which is how a wait for a failed peer ends. `describe` completes the sentence
// "shmem_quiet has waited 5 s for ...".
template <class Done, class Describe>
void wait_until(Progress& progress, Done&& done, Describe&& describe) {
  for (Backoff backoff(progress); !done();) backoff.pause(describe);
}

}  // namespace transom
