// Steps that several collectives share. PEs are the world's.
#pragma once

#include <span>
#include <vector>

#include "collective/group.h"
#include "collective/schedule.h"

namespace transom {

inline bool on_gpu(Address address) { return address.segment == SegmentId::gpu; }

// Up to this size a value travels within a host in messages. A larger one is read in place, which
// saves a copy and takes two more steps.
inline size_t largest_small_value(const Group& group) {
  return group.layout().hosts() == 1 ? 2 * KiB : 8 * KiB;
}

// The pointer to `address` on `pe`, or null if this CPU cannot access it. For a private address,
// `pe` must be this PE.
inline std::byte* view(const Group& group, Address address, int pe) {
  return is_private(address) ? group.own(address) : group.memory().mapped(address, pe);
}

// Whether members can read and write each other's arrays in place. They can if each array is
// symmetric, and has the same address on all of them.
class CommonArrays {
 public:
  CommonArrays(Address one, Address other) : bits_{bits_of(one), bits_of(other)} {}

  // Synchronises those members, and compares their arrays.
  Async<> sync(Group& group, Among among) {
    auto* bytes = reinterpret_cast<std::byte*>(bits_.data());
    return group.rounds().combine(among, {bytes, bytes, sizeof bits_}, merge_bytes);
  }

  // After that.
  explicit operator bool() const {
    return ((bits_[0].set & bits_[0].clear) | (bits_[1].set & bits_[1].clear)) == 0;
  }

 private:
  // A bit that differs between members ends up in both.
  struct Bits {
    uint64_t set;
    uint64_t clear;
  };

  static Bits bits_of(Address address) {
    if (is_private(address)) return {1, 1};
    const uint64_t value = address.offset << 8 | static_cast<uint8_t>(address.segment);
    return {value, ~value};
  }

  std::array<Bits, 2> bits_;
};

// These block. `pe` may be this PE, and the two places may then be one. What store() has sent
// is there after the next Transfers::quiet().
Async<> copy(Group& group, std::byte* to, const std::byte* from, Blocks blocks);
Async<> load(Group& group, std::byte* to, Address from, Blocks blocks, int pe);
Async<> store(Group& group, Address to, const std::byte* from, Blocks blocks, int pe);

struct Exchange {
  Hop hop;
  Ranges sent;
  Ranges received;  // of the same two sizes as on its sender
};

// The program's arrays are mostly symmetric, and then a receiver with RDMA can read them by itself.
// Both ends must agree.
enum class SentFrom : uint8_t { scratch, arrays };

// Runs them at once. A PE may be the target of one and the origin of one. They must outlive the
// task.
Async<> perform(Group& group, std::span<const Exchange> exchanges, SentFrom memory);

// An array that is cut into a block for each party.
class Partition {
 public:
  // Into nearly equal blocks.
  Partition(size_t size, int count);
  // `starts` has the offset of each block, and then the array's size.
  explicit Partition(std::vector<size_t> starts) : starts_(std::move(starts)) {}

  Ranges ranges(const std::byte* array, BlockRange blocks) const;

 private:
  std::vector<size_t> starts_;
};

// Gives each leader the blocks of all the others.
Async<> gather_among_leaders(Group& group, std::byte* array, const Partition& blocks,
                             SentFrom memory);

// So much is sent faster in one round, with zeros for what a PE lacks, than in parts.
inline size_t largest_assembled_value(const Group& group) {
  return group.layout().hosts() == 1 ? 512 : 4 * KiB;
}

// In one round, fills `size` bytes with the parts of all members. This PE supplies `part`. From
// `offset` on, `blocks` of the result are copied to `to`.
[[gnu::always_inline]] inline Async<> assemble(Group& group, size_t size, Slice part,
                                               const std::byte* source, std::byte* to,
                                               size_t offset, const Blocks& blocks) {
  std::byte* value = group.rounds().room_for(size);
  std::memset(value, 0, size);
  copy_value(value + part.offset, source, part.size);
  Async<> round = group.rounds().combine(Among::all, {value, value, size}, merge_bytes);
  group.rounds().keep({to, value + offset, blocks});
  return round;
}

// Copies `size` bytes at `from` on `holder`, which is on this host, to `dest` on the host's other
// members; and to the holder's own if it `copies_own`. Only the holder's `from` counts.
Async<> broadcast_on_host(Group& group, Address dest, Address from, size_t size, int holder,
                          bool copies_own = false);

}  // namespace transom
