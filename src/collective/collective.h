// The collectives as tasks, with sizes in bytes. Arguments are valid, nonzero in size and, unless
// noted, the same on every member. Only reduce() and scan() take GPU memory; see on_gpu.h for the
// rest. No collective accesses a member's arrays before that member enters or after it leaves.
#pragma once

#include <cstddef>
#include <cstdint>

#include "collective/group.h"

namespace transom {

enum class RootDest : uint8_t { written, untouched };

// `root` is a rank.
Async<> broadcast(Group& group, Address dest, Address source, size_t size, int root,
                  RootDest root_dest);

// The position of one member's block in the concatenation of all blocks.
struct Share {
  size_t offset;
  size_t size;  // may be 0
  size_t total;
};

// For blocks whose sizes differ. Right after the first, the second gives this member's position.
Async<> exchange_sizes(Group& group, size_t size);
Share find_share(Group& group, size_t size);

Async<> collect(Group& group, Address dest, const std::byte* source, Share share);

// A step of collect(): each member puts its block, from its own dest, to the world PEs `pes`.
Async<> send_blocks(Group& group, Address dest, Share share, std::span<const int> pes);

// Each member sends `block` bytes to each member.
Async<> alltoall(Group& group, Address dest, const std::byte* source, size_t block);

// Each member sends `count` elements to each member. Strides are in bytes.
struct Spacing {
  size_t count;
  size_t width;
  size_t dest_stride;
  size_t source_stride;
};

Async<> alltoall_strided(Group& group, Address dest, Address source, Spacing spacing);

// For reduce() and scan(), dest and source are the same array or disjoint.
Async<> reduce(Group& group, Address dest, Address source, size_t size, Combine combine);

enum class ScanKind : uint8_t { inclusive, exclusive };

Async<> scan(Group& group, Address dest, Address source, size_t size, Combine add, ScanKind kind);

// The sum of `value` over all lower ranks. Call this right after a round.
Async<uint64_t> sum_before(Group& group, uint64_t value);

}  // namespace transom
