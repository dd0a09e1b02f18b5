// When an operation returns.
#pragma once

#include <cstdint>

namespace transom {

// On return from a blocking call, or after a wait, sources are reusable and results are stored.
enum class Mode : uint8_t { blocking, nonblocking };

// How far a wait completes the operations that were issued before it.
enum class CompletionLevel : uint8_t {
  posted,  // each has been handed to a connection, a batch or a rendezvous
  local,   // sources are reusable and results are stored
  remote,  // in addition, updates are visible at the target
};

}  // namespace transom
