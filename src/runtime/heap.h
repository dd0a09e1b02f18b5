// A symmetric heap, in host or GPU memory. Allocations commit memory, and frees release it. Every
// call is collective over the world, acts as a barrier, and throws when the PEs' arguments differ.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/owned.h"
#include "debug/memory_checker.h"
#include "memory/allocator.h"
#include "memory/heap_pages.h"
#include "memory/segment.h"

namespace transom {

class Context;
class LocalPe;
class Team;

class Heap : Immovable {
 public:
  // With `red_zones`, which all PEs pass alike, blocks lie apart, and a memory checker is told of
  // them.
  Heap(LocalPe& local, Team& world, Context& context, SegmentId segment, bool red_zones);

  // These return null on every PE when the memory cannot be had. No size is 0.
  void* allocate(size_t size, size_t alignment, bool zeroed);
  void* reallocate(void* pointer, size_t size);
  // For words that many PEs update: a block that shares no cache line with another.
  void* allocate_lines(size_t size);
  // The same, for at most one line. If it can, the NIC executes the atomics.
  void* allocate_counters(size_t wanted);

  void release(void* pointer);

  // The same on every PE.
  bool is_open() const { return capacity_ != 0; }
  size_t capacity() const { return capacity_; }

  // Throws unless a live block starts there.
  std::span<const std::byte> block_at(void* pointer) const {
    return {static_cast<std::byte*>(pointer), find(pointer).size()};
  }

  // The live block that holds the byte at `offset`, or an empty span. Thread-safe.
  std::span<const std::byte> block_holding(size_t offset) const;

 private:
  enum class Request : uint8_t {
    allocate,
    allocate_zeroed,
    allocate_counters,
    reallocate,
    release
  };

  template <class Change>
  auto changing(Change&& change) {
    const std::lock_guard lock(mutex_);
    return change();
  }

  void agree(Request request, size_t size, size_t detail);
  std::optional<Interval> place(size_t size, size_t alignment);
  std::optional<Interval> commit_or_explain(std::optional<Interval> block, size_t size,
                                            size_t alignment);
  bool resize(Interval block, size_t size);
  std::optional<JobError> open_on_gpu();
  JobError why_no_place(size_t size, size_t alignment);
  std::optional<JobError> commit(Interval block);
  std::optional<JobError> add_pieces(const std::vector<Interval>& pieces);
  void clear(Interval block, const std::vector<Interval>& missing) const;
  void vacate(Interval freed);
  void give_back(const std::vector<Interval>& pieces);
  void explain(size_t size, const JobError& failure);
  Interval find(const void* block) const;
  size_t least_alignment() const;
  std::byte* base() const;
  bool is_among_nic_words(const void* block) const;

  LocalPe& local_;
  Team& world_;
  Context& context_;
  SegmentId segment_;
  size_t capacity_;           // 0 until a GPU heap is open
  mutable std::mutex mutex_;  // guards allocator_ against concurrent block_holding()
  Allocator allocator_;
  HeapPages pages_;
  // One block of the heap, from the first allocate_counters() on, and the lines within it.
  Interval nic_words_{};
  Allocator nic_lines_{0};
  bool red_zones_;
  MemoryChecker checker_{red_zones_};
  bool verbose_;  // explain every failed allocation, not only the first
  bool explained_ = false;
};

}  // namespace transom
