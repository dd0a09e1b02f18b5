// Who sends what to whom in the collectives that move data. Pure functions of a few numbers: the
// parties are numbered from 0 to count - 1, whether they are PEs or hosts.
#pragma once

#include <cstddef>

#include "collective/sync_schedule.h"

namespace transom {

// The steps in which a distance that doubles from 1 stays below `count`.
int doubling_steps(int count);

// A binomial tree from `root`, in doubling_steps().
Hop broadcast_hop(int party, int count, int root, int step);

// Each party sends the sum of the last 2^step parties to party + 2^step, in doubling_steps().
Hop prefix_hop(int party, int count, int step);

// Sends 2^step parties ahead around a ring. A block moves at each set bit of its distance.
Hop rotation_hop(int party, int count, int step);

// Recursive doubling, after which all parties hold the same result. Parties past the largest power
// of two send their values in the first step, and receive the result in the last.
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

// One of `count` nearly equal parts of `size` bytes, with boundaries at cache line multiples.
Slice slice_of(size_t size, int party, int count);

// Whether `size` bytes are better sent as slices between all pairs of `count` parties (fewest
// bytes) than whole in a logarithmic number of steps (fewest messages).
bool is_large(size_t size, int count);

}  // namespace transom
