// How much a PE may take. The kernel's files are looked for under `root`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

namespace transom {

// Identifies the innermost cgroups that limit this process's memory. Unused entries are 0.
using CgroupIds = std::array<uint64_t, 4>;
CgroupIds memory_cgroups(const std::string& root = "");

// How many PEs draw on each memory that this one draws on.
struct Sharers {
  int of_host;
  std::map<uint64_t, int> of_cgroup{};  // by id; any other is taken to hold all the host's PEs
};

// The most memory that this process could ever have.
uint64_t memory_size(const std::string& root = "");

// Throws, with the tightest limit and its cure, unless each PE can have `size` more bytes. It reads
// what is free now, so no PE of the host may start to grow before all have asked.
void check_memory_available(size_t size, const Sharers& sharers, const std::string& root = "");

// The addresses to reserve for one PE's heap, and what keeps them from being more.
struct HeapCapacity {
  enum class Cause : uint64_t { memory, address_limit, address_space };

  uint64_t size;  // a multiple of 2 MiB
  Cause cause;
  uint64_t address_limit;  // of `ulimit -v`

  // Why a block has no place in such a heap, and the cure. `owner` names the PE.
  std::string explain(const std::string& owner) const;
};

// It is a few times the PE's share of memory, as freed blocks leave gaps; or less, if this process
// could not map the heaps of `mapped_pes` PEs.
HeapCapacity heap_capacity(int host_pes, int mapped_pes, const std::string& root = "");

// The limit of `ulimit -v` and its cure, to end a message with; empty if there is no such limit.
std::string address_limit_advice();

}  // namespace transom
