// Where the members of a group run. For collectives, a host is a set of PEs that map each other's
// memory, so without the shm transport every PE counts as its own host.
#pragma once

#include <span>
#include <vector>

#include "collective/members.h"

namespace transom {

class HostMap;

// For each of the world's PEs, the first PE of its host.
std::vector<int> find_hosts(const HostMap& host_map);

// A host's leader is its first member. Hosts are numbered in the order of their leaders.
struct Layout {
  // The layout as seen by world PE `pe`. `hosts` comes from find_hosts().
  Layout(const Members& members, std::span<const int> hosts, int pe);

  int hosts() const { return static_cast<int>(leaders.size()); }
  int leader() const { return locals.front(); }
  bool leads() const { return place == 0; }

  std::vector<int> leaders;  // world PEs, by host
  std::vector<int> locals;   // world PEs of this host, in the order of their ranks
  int host = 0;              // the index of this PE's host
  int place = 0;             // this PE's index in `locals`
  int most_on_a_host = 0;    // the most members on any host
};

}  // namespace transom
