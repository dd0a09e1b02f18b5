// What one kernel of a reduction or a scan does.
#pragma once

#include <array>
#include <cstddef>

#include "base/reduction.h"

namespace transom {

// For each element a running value starts from `first`, or from zero if that is null. Each step
// loads an operand, then stores the running value, and then combines the two. So a step may
// overwrite its own operand.
struct Fold {
  static constexpr size_t max_steps = 32;

  struct Step {
    const std::byte* operand;  // null if it only stores
    std::byte* result;         // null if it only combines
  };

  const std::byte* first;
  size_t size;  // of each array, in bytes
  size_t step_count = 0;
  std::array<Step, max_steps> steps{};

  void add(Step step) { steps[step_count++] = step; }
};

}  // namespace transom
