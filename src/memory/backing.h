// The memory behind this PE's segments, and the mappings of its neighbours' segments.
#pragma once

#include <optional>

#include "base/settings.h"
#include "bootstrap/bootstrap.h"
#include "bootstrap/host_map.h"
#include "memory/arena.h"
#include "memory/fork_copy.h"
#include "memory/limits.h"
#include "memory/private_globals.h"
#include "memory/segment.h"
#include "memory/static_data.h"

namespace transom {

// The heap limits that all PEs agreed on, and the PEs with which this PE shares memory limits.
struct HeapLimits {
  size_t capacity = 0;
  std::string why_no_more;  // the explanation printed when a block finds no addresses
  size_t page_size = 0;
  Sharers sharers{1};
};

class Backing : Immovable {
 public:
  // Collective. Adds every segment to `memory`; the heap starts empty.
  Backing(Bootstrap& bootstrap, const HostMap& host_map, const Settings& settings,
          const StaticData& statics, size_t ring_size, SymmetricMemory& memory);

  Arena& heap() { return *heap_; }
  const HeapLimits& heap_limits() const { return limits_; }
  const PrivateGlobals& private_globals() const { return private_globals_; }

  // The `ring_size` zeroed bytes of this PE or a neighbour. They follow the control segment in its
  // file, so that no NIC pins them, and only the pages that are used take memory.
  std::byte* ring_memory(int pe) const;

  // descriptors() lets a neighbour map our segments. attach() maps the segments of a neighbour.
  const std::vector<int>& descriptors() const { return descriptors_; }
  void attach(int pe, pid_t process, const std::vector<Descriptor>& descriptors);

  // Whether all PEs of the job have the same variables, and their neighbours map them.
  bool all_share_globals() const { return all_share_globals_; }

 private:
  void agree_on_limits(Bootstrap& bootstrap, const Settings& settings, const StaticData& statics);

  const HostMap& host_map_;
  SymmetricMemory& memory_;
  HeapLimits limits_;
  bool all_share_globals_ = true;
  std::optional<Arena> heap_;
  Descriptor control_file_;
  Mapping control_;
  std::optional<ForkCopy> heap_of_child_;
  std::vector<int> descriptors_;            // in segment order, for segments that have a memfd
  std::map<int, uintptr_t> private_bases_;  // by PE, for neighbours with private globals
  PrivateGlobals private_globals_{memory_};
};

}  // namespace transom
