// What all the groups of a PE have in common.
#pragma once

#include <vector>

#include "bootstrap/host_map.h"
#include "channel/channels.h"
#include "collective/group_table.h"
#include "collective/layout.h"
#include "control/membership.h"
#include "memory/segment.h"
#include "progress/wait.h"

namespace transom {

class Context;

inline std::vector<const Segment*> segments_of(const SymmetricMemory& memory) {
  std::vector<const Segment*> segments;
  for (size_t id = 0; id < memory.count(); ++id) {
    segments.push_back(&memory[static_cast<SegmentId>(id)]);
  }
  return segments;
}

struct GroupResources {
  const HostMap& host_map;
  const SymmetricMemory& memory;
  Progress& progress;
  const Membership& membership;
  Channels& channels;
  GroupTable& groups;
  Context& context;
  bool concurrent;  // several threads may be in collectives at once
  bool checks;      // TRANSOM_CHECK
  std::vector<int> first_pe_of_host = find_hosts(host_map);  // by PE
  // Indexed by segment id. Cached, because indexing the deque slows small collectives.
  std::vector<const Segment*> segments = segments_of(memory);
};

}  // namespace transom
