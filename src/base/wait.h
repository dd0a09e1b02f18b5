// The one waiting loop: it spins, then yields, then sleeps, and serves other PEs all the while.
#pragma once

#include <atomic>
#include <chrono>

#include "base/cpu.h"
#include "base/owned.h"

namespace transom {

using Clock = std::chrono::steady_clock;

// What a waiting thread does for others.
class Progress : Immovable {
 public:
  // Serves what has arrived and sends what is held back. Returns whether anything moved.
  bool poll() { return connected_.load(std::memory_order_relaxed) && poll_connections(); }

  // Leaves the serving to the service thread meanwhile. Returns whether that had anything to do.
  virtual bool sleep(std::chrono::nanoseconds time) = 0;

  // With more PEs than cores, whoever we wait for may need this core.
  bool crowded() const { return crowded_; }

 protected:
  explicit Progress(bool crowded) : crowded_(crowded) {}
  ~Progress() = default;

  // Until this is called a wait is a bare spin, as a job on one host wants.
  void start_polling() { connected_.store(true, std::memory_order_relaxed); }

 private:
  virtual bool poll_connections() = 0;

  std::atomic<bool> connected_ = false;
  bool crowded_;
};

class Backoff {
 public:
  explicit Backoff(Progress& progress) : progress_(progress) {}

  void pause() {
    if (!drowsy_ && progress_.poll()) return reset();
    if (++spins_ < spins_per_look && !progress_.crowded()) return relax_cpu();
    give_way();
  }

  // What is awaited is under way, so stay alert.
  void reset() {
    spins_ = 0;
    idle_since_ = {};
    drowsy_ = false;
  }

 private:
  // Reading the clock takes longer than a spin.
  static constexpr unsigned spins_per_look = 32;

  void give_way();

  Progress& progress_;
  unsigned spins_ = 0;
  bool drowsy_ = false;
  Clock::time_point idle_since_;
};

// `done` may throw, which is how a wait for a failed peer ends.
template <class Done>
void wait_until(Progress& progress, Done&& done) {
  for (Backoff backoff(progress); !done();) backoff.pause();
}

}  // namespace transom
