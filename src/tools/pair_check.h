// Tries and times the route between two PEs, for `transom-info --check`.
#pragma once

#include <string>

#include "pe/local_pe.h"

namespace transom {

// The heap size that each PE needs for check_pair().
inline constexpr size_t pair_check_heap = 3 * MiB;

// The steps of a check, in order.
enum class PairStep : uint8_t { connecting, small_transfers, large_transfers, comparing, done };

struct PairResult {
  PairStep reached = PairStep::connecting;
  double latency = 0;    // of an 8-byte get, in microseconds
  double bandwidth = 0;  // of a 1 MiB put and quiet, in MB/s
};

// Both PEs call this. Each pings the other, since a firewall may pass only one direction; then the
// lower PE runs the transfers. On failure, `cause` says why.
PairResult check_pair(LocalPe& local, int pe, std::string& cause);

}  // namespace transom
