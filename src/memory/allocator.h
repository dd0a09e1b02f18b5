// Allocates offsets in a heap. The metadata lies outside the heap, so a stray put cannot corrupt
// it. The same calls give the same offsets on every PE.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/interval.h"

namespace transom {

class Allocator {
 public:
  // At least `gap` bytes after each block stay unused.
  explicit Allocator(size_t capacity, size_t gap = 0);

  // `alignment` is a power of two. Every block is aligned for any type, and a block of a cache line
  // or more shares no cache line with another block.
  std::optional<size_t> allocate(size_t size, size_t alignment);

  // Resizes a block in place. Returns false if there is no room.
  bool resize(size_t offset, size_t size);

  void release(size_t offset);

  // The first run of free bytes that ends after `offset`. It is empty if there is none.
  Interval hole_after(size_t offset) const;

  // The size of the live block that starts at `offset`, if one does.
  std::optional<size_t> block_size(size_t offset) const;

  // The offset and size of the last live block that starts at or before `offset`.
  std::optional<std::pair<size_t, size_t>> block_before(size_t offset) const;

 private:
  using Hole = std::map<size_t, size_t>::const_iterator;

  size_t extent_of(size_t size) const;
  std::optional<size_t> find_place(size_t extent, size_t alignment) const;
  void take(size_t offset, size_t extent);
  void give_back(size_t offset, size_t extent);
  void add_hole(size_t offset, size_t extent);
  void remove_hole(Hole hole);

  size_t gap_;
  std::map<size_t, size_t> live_;                     // offset, size as asked for
  std::map<size_t, size_t> free_;                     // offset, size
  std::set<std::pair<size_t, size_t>> free_by_size_;  // size, offset
};

}  // namespace transom
