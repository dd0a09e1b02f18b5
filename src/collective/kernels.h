// The arithmetic of reductions, in the widest vectors that the CPU has.
#pragma once

#include <cstddef>

#include "base/reduction.h"

namespace transom {

// out = left (op) right, over `size` bytes of any alignment. `out` may be either operand.
using Combine = void (*)(std::byte* out, const std::byte* left, const std::byte* right,
                         size_t size);

// Narrow vectors have 16 bytes: SSE2 or NEON. Wide ones are AVX2 or SVE. Both give identical
// results, so the hosts of a job may use different ones.
enum class Vectors : uint8_t { narrow, wide };

Vectors best_vectors();

size_t width_of(Element element);

// Integers wrap around. NaN propagates through max and min, and all NaN results have the same bits.
// Returns null if the element type lacks the operation.
Combine kernel_for(Operation operation, Vectors vectors = best_vectors());

// A bitwise or, which assembles data from PEs that each give zeros for all but their own part.
void merge_bytes(std::byte* out, const std::byte* left, const std::byte* right, size_t size);

}  // namespace transom
