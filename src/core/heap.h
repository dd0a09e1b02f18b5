// A symmetric heap, in host or GPU memory, which grows inside the calls that allocate. Every call
// is collective over the world, is a barrier, and throws JobError when the PEs' arguments differ.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/owned.h"
#include "memory/allocator.h"
#include "memory/segment.h"

namespace transom {

class Context;
class Node;
class Team;

class Heap : Immovable {
 public:
  Heap(Node& node, Team& world, Context& context, SegmentId segment);

  // These return null on every PE when the memory cannot be had. No size is 0.
  void* allocate(size_t size, size_t alignment, bool zeroed);
  void* reallocate(void* block, size_t size);

  void release(void* block);

  // The live block that holds the byte at `offset`, or none. Any thread may ask, at any time.
  std::span<const std::byte> block_holding(size_t offset) const;

 private:
  enum class Request : uint8_t { allocate, reallocate, release };

  struct Block {
    size_t offset;
    size_t size;
  };

  template <class Change>
  auto changing(Change&& change) {
    const std::lock_guard lock(mutex_);
    return change();
  }

  void agree(Request request, size_t size, size_t detail);
  std::optional<size_t> grow_and_allocate(size_t size, size_t alignment);
  void explain(size_t size, const JobError& failure);
  Block find(const void* block) const;
  size_t least_alignment() const;
  size_t heap_size() const;
  std::byte* base() const;

  Node& node_;
  Team& world_;
  Context& context_;
  SegmentId segment_;
  size_t capacity_;           // 0 until a GPU heap is open
  mutable std::mutex mutex_;  // against block_holding()
  Allocator allocator_;
  bool verbose_;  // every allocation that fails says why, and not only the first
  bool explained_ = false;
};

}  // namespace transom
