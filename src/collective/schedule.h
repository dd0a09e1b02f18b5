// Who sends which part of an array to whom in the larger collectives. Pure functions of a few
// numbers: the parties are numbered from 0 to count - 1, whether they are PEs or hosts.
#pragma once

#include <cstddef>
#include <vector>

#include "collective/round_schedule.h"

namespace transom {

// The steps in which a distance that doubles from 1 stays below `count`.
int doubling_steps(int count);

// A binomial tree from `root`, in doubling_steps().
Hop broadcast_hop(int party, int count, int root, int step);

// Sends 2^step parties ahead around a ring. A block moves at each set bit of its distance.
Hop rotation_hop(int party, int count, int step);

// In turn k of `count`, a party meets the one with which it adds up to k; that may be itself.
inline int partner_in_turn(int party, int count, int turn) {
  return (turn - party + count) % count;
}

enum class AlltoallMethod : uint8_t {
  pairs,       // each block goes straight to its target
  agents,      // one message for each pair of hosts, which two of their PEs exchange
  forwarding,  // by rotation_hop(): few messages, in which a block moves several times
};

AlltoallMethod alltoall_method(int hosts, int most_on_a_host, size_t block);

// Whether a scan of so many pieces takes fewer steps along a chain than by doubling.
bool scans_along_chain(int count, size_t pieces);

// An array has one block for each party. These are consecutive ones, and the first follows the
// last.
struct BlockRange {
  int first = 0;
  int count = 0;
};

struct BlockHop {
  Hop hop;
  BlockRange sent;
  BlockRange received;
};

// Each party ends with the combination of all parties' copies of its own block. For any count that
// takes doubling_steps(), and each party sends count - 1 blocks (Träff's circulant algorithm).
std::vector<BlockHop> reduce_scatter_hops(int party, int count);

// The reverse: each party starts with its own block, and ends with all.
std::vector<BlockHop> allgather_hops(int party, int count);

// The root scatters the blocks, and the parties gather those that they lack. So each receives each
// block once, and none sends more than twice the array.
std::vector<BlockHop> broadcast_hops(int party, int count, int root);

struct Slice {
  size_t offset;
  size_t size;
};

// One of `count` nearly equal parts of `size` bytes, with boundaries at cache line multiples.
Slice slice_of(size_t size, int party, int count);

// Whether `size` bytes are better sent in blocks among `count` parties (fewest bytes) than whole in
// a round (half as many steps).
bool is_large(size_t size, int count);

}  // namespace transom
