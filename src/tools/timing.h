// Times an operation, for `transom-info --check`.
#pragma once

#include <algorithm>
#include <vector>

#include "base/clock.h"

namespace transom {

// How long the check repeats each operation.
inline constexpr Clock::duration usual_timing_span = std::chrono::milliseconds(50);

class Timings {
 public:
  template <class Operation>
  void add(Operation&& operation) {
    const auto start = Clock::now();
    operation();
    times_.push_back(Clock::now() - start);
  }

  size_t count() const { return times_.size(); }

  // In microseconds.
  double median() {
    const auto middle = times_.begin() + std::ssize(times_) / 2;
    std::nth_element(times_.begin(), middle, times_.end());
    return std::chrono::duration<double, std::micro>(*middle).count();
  }

 private:
  std::vector<Clock::duration> times_;
};

// The median over `span` of calls, and over three at least, so that a first call which connects
// does not count.
template <class Operation>
double time_of(Clock::duration span, Operation&& operation) {
  Timings timings;
  timings.add(operation);
  for (const auto end = Clock::now() + span; timings.count() < 3 || Clock::now() < end;) {
    timings.add(operation);
  }
  return timings.median();
}

}  // namespace transom
