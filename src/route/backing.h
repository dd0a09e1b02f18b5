// The memory behind this PE's segments, and the ways to its neighbours' segments.
#pragma once

#include <optional>

#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "memory/arena.h"
#include "memory/fork_copy.h"
#include "memory/limits.h"
#include "memory/private_globals.h"
#include "memory/segment.h"
#include "memory/static_data.h"
#include "route/directory.h"

namespace transom {

// What the heaps of all PEs have in common, and what limits this one.
struct HeapLimits {
  size_t capacity = 0;
  std::string why_no_more;  // completes the refusal of a block that finds no addresses
  size_t page_size = 0;
  Sharers sharers{1};
};

class Backing : Immovable {
 public:
  // Collective. Adds every segment to `memory`, the heap still empty.
  Backing(Bootstrap& bootstrap, const Directory& directory, const Settings& settings,
          const StaticData& statics, size_t control_size, SymmetricMemory& memory);

  Arena& heap() { return *heap_; }
  const HeapLimits& heap_limits() const { return limits_; }
  const PrivateGlobals& private_globals() const { return private_globals_; }

  // What a neighbour needs to map our segments, and what we do with a neighbour's.
  const std::vector<int>& descriptors() const { return descriptors_; }
  void attach(int pe, pid_t process, const std::vector<Descriptor>& descriptors);

 private:
  void agree_on_limits(Bootstrap& bootstrap, const Settings& settings, const StaticData& statics);

  const Directory& directory_;
  SymmetricMemory& memory_;
  HeapLimits limits_;
  std::optional<Arena> heap_;
  std::optional<Arena> control_;
  std::optional<ForkCopy> heap_of_child_;
  std::vector<int> descriptors_;            // by segment, as far as they have one
  std::map<int, uintptr_t> private_bases_;  // of the neighbours that do not share their globals
  PrivateGlobals private_globals_{memory_};
};

}  // namespace transom
