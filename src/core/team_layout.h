// Where the members of a group run. To collectives a host is a set of PEs that map each other's
// memory, so without the shm transport every PE is a host of its own.
#pragma once

#include <span>
#include <vector>

#include "core/team_members.h"

namespace transom {

class Directory;

// For each of the world's PEs, the first PE of its host.
std::vector<int> find_hosts(const Directory& directory);

// Hosts are numbered in the order of their first members, who lead them.
struct Layout {
  // As seen by the world's `pe`. `hosts` comes from find_hosts().
  Layout(const Members& members, std::span<const int> hosts, int pe);

  int hosts() const { return static_cast<int>(leaders.size()); }
  int leader() const { return locals.front(); }
  bool leads() const { return place == 0; }

  std::vector<int> leaders;  // world PEs, by host
  std::vector<int> locals;   // world PEs of this host, in the order of their ranks
  int host = 0;              // this one
  int place = 0;             // of this PE among the locals
  int fullest = 0;           // the most members on any host
};

}  // namespace transom
