// Decides which pages of a heap have memory behind them. Like the allocator it only does
// bookkeeping, and the same calls give the same answers on every PE.
#pragma once

#include <vector>

#include "base/interval.h"

namespace transom {

class HeapPages {
 public:
  // Free memory that is kept for the next allocation: this much, and a sixteenth of what is in use.
  static constexpr size_t always_kept = 32 * MiB;

  // Memory is committed in pieces. With `whole_pieces` a piece can only be released as a whole,
  // because a NIC registers, or a GPU allocates, each piece as one object.
  HeapPages(size_t capacity, size_t page_size, bool whole_pieces);

  bool whole_pieces() const { return whole_pieces_; }
  size_t idle() const { return idle_.total(); }
  size_t in_use() const { return capacity_ - absent_.total() - idle(); }

  // The pieces to commit before `block` can be used. Unless `frugal`, they extend beyond the block,
  // which allows huge pages and saves later commits.
  std::vector<Interval> missing(Interval block, bool frugal) const;
  void add(Interval piece);

  void occupy(Interval block) { idle_.remove(block.widened(page_size_)); }

  // The bytes `freed` are now part of the allocator's `hole`.
  void vacate(Interval freed, Interval hole);

  // Remove and return the idle ranges that the caller must release: the excess, or all of them.
  std::vector<Interval> take_excess();
  std::vector<Interval> take_all_idle() { return take_idle_beyond(0); }

 private:
  std::vector<Interval> take_idle_beyond(size_t kept);

  size_t capacity_;
  size_t page_size_;
  bool whole_pieces_;
  IntervalSet absent_;
  IntervalSet idle_;                 // committed pages that no block touches
  std::map<size_t, size_t> pieces_;  // begin -> end; only with whole_pieces_
};

}  // namespace transom
