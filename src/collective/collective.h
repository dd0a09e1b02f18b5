// The collectives, in bytes. Arguments are valid and, unless one says so, the same on every member;
// no size is 0. Only reduce() and scan() take GPU memory; for the others see on_gpu.h. None reads
// or writes a member's arrays before it has entered, or after it has left.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/team_group.h"

namespace transom {

enum class RootDest : uint8_t { written, untouched };

// `root` is a rank.
void broadcast(Group& group, Address dest, Address source, size_t size, int root,
               RootDest root_dest);

// Where one member's block lies among those of all.
struct Share {
  size_t offset;
  size_t size;  // may be 0
  size_t total;
};

// Collective: lays the members' blocks, of any size, end to end.
Share find_share(Group& group, size_t size);

void collect(Group& group, Address dest, const std::byte* source, Share share);

// A step of that: every block goes straight from its owner's dest to each of the world's `pes`.
void send_blocks(Group& group, Address dest, Share share, std::span<const int> pes);

// `block` bytes go from each member to each.
void alltoall(Group& group, Address dest, const std::byte* source, size_t block);

// `count` elements go from each member to each. Strides are in bytes.
struct Spacing {
  size_t count;
  size_t width;
  size_t dest_stride;
  size_t source_stride;
};

void alltoall_strided(Group& group, Address dest, Address source, const Spacing& spacing);

// For these two, the arrays are the same or disjoint.
void reduce(Group& group, Address dest, Address source, size_t size, Combine combine);

enum class ScanKind : uint8_t { inclusive, exclusive };

void scan(Group& group, Address dest, Address source, size_t size, Combine add, ScanKind kind);

// The sum of `value` over the members before this one. It must come right after a round.
uint64_t sum_before(Group& group, uint64_t value);

}  // namespace transom
