// Symmetric memory. Pointers differ between PEs, so an Address is a segment and an offset.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/owned.h"

namespace transom {

// The executable's static ranges are numbered from first_static on.
enum class SegmentId : uint8_t { heap, control, gpu, first_static };

struct Address {
  SegmentId segment;
  uint64_t offset;

  Address operator+(uint64_t bytes) const { return {segment, offset + bytes}; }
};

class Segment : Immovable {
 public:
  Segment(std::span<std::byte> range, bool writable, int pe, int pes);

  // Relaxed: the base changes only while the size is 0, so resize() publishes it.
  std::byte* base() const { return base_.load(std::memory_order_relaxed); }
  // Sets the base of the GPU heap, which is reserved on first use and never mapped by the CPU.
  void place(std::byte* base) { base_.store(base, std::memory_order_relaxed); }

  bool writable() const { return writable_; }

  // A heap's size is its high-water mark, and the heap may have holes. Acquire: pairs with
  // resize(), which publishes the pages behind a larger size.
  size_t size() const { return size_.load(std::memory_order_acquire); }
  void resize(size_t size) { size_.store(size, std::memory_order_release); }

  bool contains(uint64_t offset, uint64_t length) const {
    const size_t end = size();
    return offset <= end && length <= end - offset;
  }

  // Where each PE's copy starts in this process; null for one that is not mapped here.
  std::span<std::byte* const> bases() const { return bases_; }
  void attach(int pe, Mapping mapping);

 private:
  std::atomic<std::byte*> base_;
  std::atomic<size_t> size_;
  bool writable_;
  std::vector<std::byte*> bases_;
  std::vector<Mapping> mappings_;
};

// The segments of one PE. All are added before a second thread uses this object.
class SymmetricMemory : Immovable {
 public:
  SymmetricMemory(int pe, int pes) : pe_(pe), pes_(pes) {}

  int pe() const { return pe_; }

  SegmentId add(std::span<std::byte> range, bool writable);

  size_t count() const { return segments_.size(); }
  Segment& operator[](SegmentId id) { return segments_[static_cast<size_t>(id)]; }
  const Segment& operator[](SegmentId id) const { return segments_[static_cast<size_t>(id)]; }

  // The address of `pointer`, if it lies in symmetric memory.
  std::optional<Address> locate(const void* pointer) const;

  // The local pointer to a peer's request. Null if the range is out of bounds or forbids `write`.
  std::byte* resolve(Address address, uint64_t length, bool write) const;
  // The same for a whole segment, with nothing for null.
  std::span<std::byte> resolve(SegmentId id, bool write) const;

  // The pointer to a valid `address` on `pe`, or null if that segment is not mapped here.
  std::byte* mapped(Address address, int pe) const {
    std::byte* base = (*this)[address.segment].bases()[static_cast<size_t>(pe)];
    return base == nullptr ? nullptr : base + address.offset;
  }

 private:
  int pe_;
  int pes_;
  std::deque<Segment> segments_;
};

}  // namespace transom
