// Ranges of offsets, and sets of them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <vector>

#include "base/bytes.h"

namespace transom {

// The half-open range [begin, end). It is empty unless begin < end.
struct Interval {
  size_t begin;
  size_t end;

  bool empty() const { return begin >= end; }
  size_t size() const { return empty() ? 0 : end - begin; }
  bool operator==(const Interval&) const = default;

  Interval overlap(Interval other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }

  // Round the bounds outward (widened) or inward (narrowed) to multiples of `unit`.
  Interval widened(size_t unit) const { return {begin / unit * unit, round_up(end, unit)}; }
  Interval narrowed(size_t unit) const { return {round_up(begin, unit), end / unit * unit}; }
};

class IntervalSet {
 public:
  void add(Interval interval);
  void remove(Interval interval);

  // The parts of `interval` that are in the set, in order.
  std::vector<Interval> within(Interval interval) const;
  bool covers(Interval interval) const;

  size_t total() const { return total_; }

 private:
  std::map<size_t, size_t> begins_;  // end -> begin; no two intervals touch
  size_t total_ = 0;
};

}  // namespace transom
