// Which PEs a team or an active set holds, and in what order. Its size does not grow with theirs.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace transom {

// The numbers start, start + stride, ...; `size` of them.
struct Triplet {
  int start;
  int stride;
  int size;

  // Whether they are distinct, and all in [0, limit).
  bool fits(int limit) const;

  int operator[](int index) const { return start + stride * index; }
  int index_of(int number) const;  // -1 if it is not among them
};

class Members {
 public:
  explicit Members(Triplet world_pes);

  // For PEs that no stride describes. They ascend, and outlive this and its subsets.
  explicit Members(std::span<const int> world_pes);

  int size() const { return picks_.size; }

  int world_pe(int rank) const {
    return table_.empty() ? picks_[rank] : table_[static_cast<size_t>(picks_[rank])];
  }

  int rank_of(int world_pe) const;  // -1 for any other PE

  std::vector<int> world_pes() const;  // by rank

  // `ranks` fits size().
  Members subset(Triplet ranks) const;

 private:
  Triplet picks_;  // from the table, or without one from the world
  std::span<const int> table_;
};

}  // namespace transom
