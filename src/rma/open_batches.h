// Where the C functions find the batches that they may append to.
#pragma once

#include <cstdint>
#include <span>

namespace transom {

class Batch;

// For a PE whose operations may share a batch with the others of its host.
struct RelayedBatch {
  Batch* const* open_batch = nullptr;  // where the relay's endpoint has its open batch, or null
  uint32_t high_bias = 0;  // see relayed::address(); without the low 16 bits, which are 0
  bool takes_globals = false;
};

// Both are by rank in the context's team.
struct OpenBatches {
  std::span<Batch* const> own;            // null for a PE whose batch is not open
  const RelayedBatch* relayed = nullptr;  // null in a job without relays
};

}  // namespace transom
