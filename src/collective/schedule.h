// Who sends what to whom in the collectives that move data. Pure functions of a few numbers: the
// parties are numbered from 0 to count - 1, whether they are PEs or hosts.
#pragma once

#include <cstddef>

#include "core/sync_schedule.h"

namespace transom {

// The steps in which a distance that doubles from 1 stays below `count`.
int doubling_steps(int count);

// A binomial tree from `root`, in doubling_steps().
Hop broadcast_hop(int party, int count, int root, int step);

// Each passes the sum of the last 2^step parties on to one that much later, in doubling_steps().
Hop prefix_hop(int party, int count, int step);

// The same distances around a ring. A block takes the steps of the bits of how far it must go.
Hop rotation_hop(int party, int count, int step);

// Recursive doubling, after which all hold the same combination. Parties past the largest power of
// two hand in their values in the first step, and are given the result in the last.
struct ButterflyHop {
  Hop hop;
  bool is_result;  // what arrives replaces the party's value
};
int butterfly_steps(int count);
ButterflyHop butterfly_hop(int party, int count, int step);

struct Slice {
  size_t offset;
  size_t size;
};

// One of `count` nearly equal parts of `size` bytes, which meet at multiples of a cache line.
Slice slice_of(size_t size, int party, int count);

// Whether `size` bytes are worth a message between every two of `count` parties, which moves the
// fewest bytes, rather than a logarithmic number of messages with all the bytes in each.
bool is_large(size_t size, int count);

}  // namespace transom
