// Reads one slice of an array from several PEs, a block at a time and each block from every PE in
// turn. Mapped memory is read in place, and other memory is fetched from several PEs at once.
#pragma once

#include <cstddef>
#include <span>

#include "collective/steps.h"

namespace transom {

class SliceReader {
 public:
  // `pes` are world numbers.
  SliceReader(Group& group, std::span<const int> pes, Address array, Slice slice);

  size_t largest_block() const { return largest_block_; }

  // Moves to the next block, starting with the first. Returns false at the end of the slice.
  bool advance();
  Slice block() const { return block_; }

  // Makes the current block on pes[index] readable; await this for each index in order.
  Async<> fetch(size_t index) {
    if (fetches_ && index % window_ == 0) return fetch_from(index);
    return {};
  }
  // That block. The bytes are valid until the next fetch, or one fetch longer for index 0.
  const std::byte* read(size_t index) const;

 private:
  std::byte* buffer_for(size_t index) const;
  Async<> fetch_from(size_t first);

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
