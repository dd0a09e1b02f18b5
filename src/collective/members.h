// The ordered PEs of a team or an active set, stored in constant space.
#pragma once

#include <compare>
#include <cstddef>
#include <span>
#include <vector>

namespace transom {

// The numbers start, start + stride, ...; `size` of them.
struct Triplet {
  int start;
  int stride;
  int size;

  // Whether the numbers are distinct, and all in [0, limit).
  bool fits(int limit) const;

  int operator[](int index) const { return start + stride * index; }
  int index_of(int number) const;  // -1 if `number` is not in the triplet

  auto operator<=>(const Triplet&) const = default;
};

class Members {
 public:
  explicit Members(Triplet world_pes);

  // For PEs without a common stride. The span is ascending, and outlives this and its subsets.
  explicit Members(std::span<const int> world_pes);

  int size() const { return picks_.size; }

  int world_pe(int rank) const {
    return table_.empty() ? picks_[rank] : table_[static_cast<size_t>(picks_[rank])];
  }

  int rank_of(int world_pe) const;  // -1 for any other PE

  // Null for PEs without a common stride.
  const Triplet* triplet() const { return table_.empty() ? &picks_ : nullptr; }

  std::vector<int> world_pes() const;  // by rank
  std::vector<int> ascending_pes() const;

  // `ranks.fits(size())` must hold.
  Members subset(Triplet ranks) const;

 private:
  Triplet picks_;  // indices into table_, or world PEs if table_ is empty
  std::span<const int> table_;
};

}  // namespace transom
