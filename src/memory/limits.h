// How much a PE may take. The kernel's files are looked for under `root`.
#pragma once

#include <cstddef>
#include <string>

namespace transom {

// The addresses to reserve for one PE's heap, a multiple of 2 MiB: its share of the host's memory,
// or less where `ulimit -v` would not let this process map the heaps of `mapped_pes` PEs.
size_t heap_capacity(int host_pes, int mapped_pes, const std::string& root = "");

// Throws, with the limit and the cure, unless each of the host's PEs can have `size` more bytes.
// It reads what is free now, so no PE of the host may start to grow before all have asked.
void check_memory_available(size_t size, int host_pes, const std::string& root = "");

// Throws, with the limit and the cure, unless this process can open `count` more descriptors.
void check_descriptors_available(size_t count);

// The limit of `ulimit -v` and its cure, to end a message with; empty if there is no such limit.
std::string address_limit_advice();

}  // namespace transom
