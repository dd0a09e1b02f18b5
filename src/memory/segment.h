// Symmetric memory. Pointers differ between PEs, so an Address is a segment and an offset.
#pragma once

#include <atomic>
#include <bit>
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

// A relay serves the memory of all PEs of its host. Its addresses for that have a mark in the
// segment, and the PE's local rank in the top of the offset's 48 bits. The offset still fits, since
// the relay has all those copies in one address space.
namespace relayed {

inline constexpr uint8_t mark = 0x80;

inline bool is_marked(SegmentId segment) { return (static_cast<uint8_t>(segment) & mark) != 0; }

inline unsigned rank_shift(size_t pes_on_host) { return 48 - std::bit_width(pes_on_host - 1); }

// `bias` is the local rank, shifted.
inline Address address(Address plain, uint64_t bias) {
  return {static_cast<SegmentId>(static_cast<uint8_t>(plain.segment) | mark), plain.offset + bias};
}

}  // namespace relayed

// The copies of one segment that a relay serves.
struct HostSegment {
  std::span<std::byte* const> bases{};  // by local rank; null for one that is not mapped
  size_t size = 0;
  unsigned rank_shift = 0;

  // Null if the range is out of bounds.
  std::byte* find(uint64_t biased_offset, uint64_t length) const {
    const uint64_t rank = biased_offset >> rank_shift;
    const uint64_t offset = biased_offset - (rank << rank_shift);
    if (rank >= bases.size() || bases[rank] == nullptr) return nullptr;
    return length <= size && offset <= size - length ? bases[rank] + offset : nullptr;
  }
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

  // Once the PEs of this host are attached, and before any request for their memory can come.
  void relay_for(std::span<const int> pes);
  // For a segment with the mark of relayed addresses.
  HostSegment resolve_on_host(SegmentId id, bool write) const;

  // The pointer to a valid `address` on `pe`, or null if that segment is not mapped here.
  std::byte* mapped(Address address, int pe) const {
    std::byte* base = (*this)[address.segment].bases()[static_cast<size_t>(pe)];
    return base == nullptr ? nullptr : base + address.offset;
  }

 private:
  int pe_;
  int pes_;
  std::deque<Segment> segments_;
  // By segment and local rank. The flag publishes them to the threads that serve requests.
  std::vector<std::vector<std::byte*>> bases_on_host_;
  std::atomic<bool> relays_ = false;
};

}  // namespace transom
