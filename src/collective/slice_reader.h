// Reads one slice of an array from several PEs: a block at a time, and each block from one PE after
// another. Mapped memory is read where it lies, and the rest is fetched a few PEs ahead.
#pragma once

#include <cstddef>
#include <span>

#include "collective/steps.h"

namespace transom {

class SliceReader {
 public:
  // `pes` are the world's.
  SliceReader(Group& group, std::span<const int> pes, Address array, Slice slice);

  size_t largest_block() const { return largest_block_; }

  // Moves on to the next block, at first the first. False when there is none.
  bool advance();
  Slice block() const { return block_; }

  // The block on pes[index]; ask for each index in turn. The bytes last until the next call, and
  // those of index 0 one call longer.
  const std::byte* read(size_t index);

 private:
  std::byte* buffer_for(size_t index) const;
  void fetch_from(size_t first);

  Group& group_;
  std::span<const int> pes_;
  Address array_;
  size_t end_;
  Slice block_;
  bool fetches_;
  size_t largest_block_;
  size_t window_;  // PEs that are fetched from at once
  Scratch buffers_;
};

}  // namespace transom
