// Tries and times the route between two PEs, for `transom-info --check`.
#pragma once

#include <string>

#include "route/node.h"

namespace transom {

// The heap that each PE needs for it.
inline constexpr size_t pair_check_heap = 3 * MiB;

// In the order in which they are taken.
enum class PairStep : uint8_t { connecting, small_transfers, large_transfers, comparing, done };

struct PairResult {
  PairStep reached = PairStep::connecting;
  double latency = 0;    // of an 8-byte get, in microseconds
  double bandwidth = 0;  // of a 1 MiB put and quiet, in MB/s
};

// Both PEs call it. Each knocks, since a firewall may let only one way through, and the lower one
// goes on. It gives up after `patience`. Unless it is done, `cause` says why.
PairResult check_pair(Node& node, int pe, Clock::duration patience, std::string& cause);

}  // namespace transom
