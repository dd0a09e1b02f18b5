#include "collective/members.h"

#include <algorithm>
#include <cstdint>

namespace transom {
namespace {

// A triplet of size 1 may have any stride, which could overflow when strides are multiplied.
Triplet normalised(Triplet triplet) {
  if (triplet.size == 1) triplet.stride = 1;
  return triplet;
}

}  // namespace

bool Triplet::fits(int limit) const {
  if (size < 1 || (stride == 0 && size > 1)) return false;
  const int64_t last = start + int64_t{stride} * (size - 1);
  return start >= 0 && start < limit && last >= 0 && last < limit;
}

int Triplet::index_of(int number) const {
  if (number == start) return 0;
  const int64_t distance = int64_t{number} - start;
  if (stride == 0 || distance % stride != 0) return -1;
  const int64_t index = distance / stride;
  return index >= 0 && index < size ? static_cast<int>(index) : -1;
}

Members::Members(Triplet world_pes) : picks_(normalised(world_pes)) {}

Members::Members(std::span<const int> world_pes)
    : picks_{0, 1, static_cast<int>(world_pes.size())}, table_(world_pes) {}

int Members::rank_of(int world_pe) const {
  if (table_.empty()) return picks_.index_of(world_pe);
  const auto found = std::ranges::lower_bound(table_, world_pe);
  if (found == table_.end() || *found != world_pe) return -1;
  return picks_.index_of(static_cast<int>(found - table_.begin()));
}

std::vector<int> Members::world_pes() const {
  std::vector<int> pes(static_cast<size_t>(size()));
  for (int rank = 0; rank < size(); ++rank) pes[rank] = world_pe(rank);
  return pes;
}

std::vector<int> Members::ascending_pes() const {
  std::vector<int> pes = world_pes();
  std::ranges::sort(pes);
  return pes;
}

Members Members::subset(Triplet ranks) const {
  Members result = *this;
  result.picks_ = {picks_[ranks.start], picks_.stride * normalised(ranks).stride, ranks.size};
  return result;
}

}  // namespace transom
