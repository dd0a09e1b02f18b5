// How much memory a PE may take.
#pragma once

#include <cstddef>

namespace transom {

// The addresses to reserve for one PE's heap, a multiple of 2 MiB: its share of the host's memory,
// or less where `ulimit -v` would not let this process map the heaps of `mapped_pes` PEs.
size_t heap_capacity(int host_pes, int mapped_pes);

// Throws, with the limit and the cure, unless each of the host's PEs can have `size` more bytes.
// It reads what is free now, so no PE of the host may start to grow before all have asked.
void check_memory_available(size_t size, int host_pes);

}  // namespace transom
