// How much memory and address space a PE may use. The kernel's files are read under `root`.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace transom {

// Identifies the innermost cgroups that limit this process's memory. Unused entries are 0.
using CgroupIds = std::array<uint64_t, 4>;
CgroupIds memory_cgroups(const std::string& root = "");

// How many PEs share this PE's host, and each of its memory cgroups.
struct Sharers {
  int of_host;
  std::map<uint64_t, int> of_cgroup{};  // by id; an unlisted cgroup counts as of_host

  // Where Slurm sets a limit and no cgroup counts the usage, these tell it.
  std::vector<int> memory_files{};  // this PE's; every other PE's are as large
  std::vector<pid_t> neighbours{};  // those that are known
};

// The most memory that this process could ever have.
uint64_t memory_size(const std::string& root = "");

// Throws, with the tightest limit and its cure, unless each PE can have `size` more bytes. It reads
// the current free memory, so no PE of the host may grow until all have checked.
void check_memory_available(size_t size, const Sharers& sharers, const std::string& root = "");

// How much address space to reserve for one PE's heap, and what limits that size.
struct HeapCapacity {
  enum class Cause : uint64_t { memory, address_limit, address_space };

  uint64_t size;  // a multiple of 2 MiB
  Cause cause;
  uint64_t address_limit;  // of `ulimit -v`

  // Explains why a block does not fit in the heap, and the cure. `owner` names the limiting PE.
  std::string explain(const std::string& owner) const;
};

// The capacity is a few times the PE's share of memory, because freed blocks leave gaps. It is
// smaller if this process could not otherwise map the heaps of `mapped_pes` PEs.
HeapCapacity heap_capacity(int host_pes, int mapped_pes, const std::string& root = "");

// The limit of `ulimit -v` and its cure, to end a message with; empty if there is no such limit.
std::string address_limit_advice();

}  // namespace transom
