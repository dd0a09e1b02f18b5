// When an operation returns.
#pragma once

#include <cstdint>

namespace transom {

// Blocking: on return a source may be reused and a result is there. Nonblocking: only after a wait.
enum class Mode : uint8_t { blocking, nonblocking };

// How far a wait takes the operations before it.
enum class Completion : uint8_t {
  local,   // sources are free and results are there
  remote,  // also, whatever they changed is visible at the target
};

}  // namespace transom
