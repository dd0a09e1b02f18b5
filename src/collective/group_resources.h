// What all the groups of a PE have in common.
#pragma once

#include <vector>

#include "bootstrap/host_map.h"
#include "collective/group_table.h"
#include "control/membership.h"
#include "memory/segment.h"
#include "progress/wait.h"

namespace transom {

class Context;

struct GroupResources {
  const HostMap& host_map;
  const SymmetricMemory& memory;
  Progress& progress;
  const Membership& membership;
  const ControlPlane& control;
  GroupTable& groups;
  Context& context;
  bool concurrent;                    // several threads may be in collectives at once
  bool checks;                        // TRANSOM_CHECK
  std::vector<int> first_pe_of_host;  // by PE
  // Indexed by segment id. Cached, because indexing the deque slows small collectives.
  std::vector<const Segment*> segments;
};

}  // namespace transom
