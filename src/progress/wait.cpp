#include "progress/wait.h"

#include <sched.h>

#include <algorithm>

namespace transom {

using namespace std::chrono_literals;

// Longer than a round trip over TCP.
constexpr auto spin_time = 30us;
// Software NICs and the progress thread need the core that a spinning PE holds.
constexpr auto yield_time = 5ms;
// A store or RDMA write wakes no sleeping thread, so this bounds how late a long wait ends.
constexpr auto longest_sleep = 500us;

constinit thread_local const char* current_call = "shmem_init";
constinit thread_local bool has_waited = false;
constinit thread_local Clock::time_point slow_since;

void Progress::serve_between_batches() {
  // A few batches' worth of reads, so that a peer cannot keep this thread from its own work.
  constexpr int most_polls = 32;
  for (int polls = 0; polls < most_polls && poll_connections(Poll::between_batches);) ++polls;
  background_.advance();
}

void Backoff::leave() {
  hand_back();
  if (is_long_) progress_.long_waits_.fetch_sub(1, std::memory_order_relaxed);
}

void Backoff::yield_or_sleep() {
  uncancelled_.block();
  const auto now = Clock::now();
  if (idle_since_ == Clock::time_point{}) idle_since_ = now;
  if (slow_since == Clock::time_point{}) slow_since = now;
  const auto idle = now - idle_since_;
  if (idle >= yield_time) {
    sleeps_ = true;
    hand_back();
    if (progress_.sleep(std::min<std::chrono::nanoseconds>(idle / 64, longest_sleep))) reset();
  } else if (idle >= spin_time || progress_.oversubscribed()) {
    sched_yield();
  } else {
    spins_ = 0;
  }
}

// Returns whether a report is due.
bool Backoff::review() {
  uncancelled_.block();
  if (!std::exchange(is_long_, true)) progress_.long_waits_.fetch_add(1, std::memory_order_relaxed);
  hand_back();  // what follows may ask other PEs, and does not poll meanwhile
  if (progress_.job_.failed()) progress_.end_(progress_.job_.cause());
  const auto now = Clock::now();
  if (first_review_ == Clock::time_point{}) first_review_ = now;
  waited_ = now - first_review_;
  return waited_ >= progress_.report_time_ && !std::exchange(reported_, true);
}

}  // namespace transom
