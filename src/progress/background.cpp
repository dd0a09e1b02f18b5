#include "progress/background.h"

#include <sched.h>

#include <algorithm>

namespace transom {

void Background::set_work(Work* work) {
  while (is_taken_.exchange(true, std::memory_order_acquire)) sched_yield();
  work_ = work;
  is_taken_.store(false, std::memory_order_release);
}

void Background::add() {
  has_waiter_.store(false, std::memory_order_relaxed);
  has_grown_.store(true, std::memory_order_relaxed);
  ++unfinished_;
}

bool Background::try_to_advance() {
  if (is_taken_.load(std::memory_order_relaxed) ||
      is_taken_.exchange(true, std::memory_order_acquire)) {
    return false;
  }
  const bool moved = work_ != nullptr && work_->advance();
  is_taken_.store(false, std::memory_order_release);
  return moved;
}

// A neighbour's store wakes no sleeper, and spinning takes a core from the program. So the thread
// spins only for a moment after each step, and then looks ever more rarely.
std::optional<Clock::duration> Background::serve(Clock::duration longest) {
  using namespace std::chrono_literals;
  constexpr Clock::duration spin = 30us;
  constexpr Clock::duration shortest_sleep = 10us;
  constexpr Clock::duration beside_a_waiter = 100us;
  const bool has_grown = has_grown_.exchange(false, std::memory_order_relaxed);
  // More is likely to follow, and a tick is cheaper than being woken for each.
  if (!is_active()) return has_grown ? std::optional(longest) : std::nullopt;
  const bool has_waiter = has_waiter_.exchange(false, std::memory_order_relaxed);
  if ((!has_waiter && try_to_advance()) || has_grown) moved_ = Clock::now();
  const Clock::duration idle = Clock::now() - moved_;
  if (has_waiter) return std::clamp(idle / 4, beside_a_waiter, longest);
  return idle < spin && is_active() ? 0us : std::clamp(idle / 4, shortest_sleep, longest);
}

}  // namespace transom
