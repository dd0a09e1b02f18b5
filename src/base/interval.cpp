#include "base/interval.h"

namespace transom {

void IntervalSet::add(Interval interval) {
  if (interval.empty()) return;
  auto next = begins_.lower_bound(interval.begin);
  while (next != begins_.end() && next->second <= interval.end) {
    interval = {std::min(interval.begin, next->second), std::max(interval.end, next->first)};
    total_ -= next->first - next->second;
    next = begins_.erase(next);
  }
  begins_.emplace_hint(next, interval.end, interval.begin);
  total_ += interval.size();
}

void IntervalSet::remove(Interval interval) {
  if (interval.empty()) return;
  auto next = begins_.upper_bound(interval.begin);
  while (next != begins_.end() && next->second < interval.end) {
    const Interval old{next->second, next->first};
    total_ -= old.overlap(interval).size();
    if (old.begin < interval.begin) begins_.emplace_hint(next, interval.begin, old.begin);
    if (old.end > interval.end) {
      next->second = interval.end;
      return;
    }
    next = begins_.erase(next);
  }
}

std::vector<Interval> IntervalSet::within(Interval interval) const {
  std::vector<Interval> parts;
  if (interval.empty()) return parts;
  for (auto next = begins_.upper_bound(interval.begin);
       next != begins_.end() && next->second < interval.end; ++next) {
    parts.push_back(interval.overlap({next->second, next->first}));
  }
  return parts;
}

bool IntervalSet::covers(Interval interval) const {
  const auto holder = begins_.lower_bound(interval.end);
  return holder != begins_.end() && holder->second <= interval.begin;
}

}  // namespace transom
