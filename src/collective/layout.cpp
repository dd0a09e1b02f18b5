#include "collective/layout.h"

#include <algorithm>
#include <unordered_map>

#include "bootstrap/host_map.h"

namespace transom {

std::vector<int> find_hosts(const HostMap& host_map) {
  std::vector<int> hosts;
  hosts.reserve(static_cast<size_t>(host_map.pes()));
  std::vector<std::vector<int>> firsts_by_machine(static_cast<size_t>(host_map.hosts()));
  for (int pe = 0; pe < host_map.pes(); ++pe) {
    std::vector<int>& firsts = firsts_by_machine[static_cast<size_t>(host_map.host_of(pe))];
    const auto first =
        std::ranges::find_if(firsts, [&](int other) { return host_map.share_memory(pe, other); });
    hosts.push_back(first == firsts.end() ? firsts.emplace_back(pe) : *first);
  }
  return hosts;
}

Layout::Layout(const Members& members, std::span<const int> hosts, int pe) {
  const int here = hosts[static_cast<size_t>(pe)];
  std::unordered_map<int, int> populations;
  for (int rank = 0; rank < members.size(); ++rank) {
    const int member = members.world_pe(rank);
    const int there = hosts[static_cast<size_t>(member)];
    const int population = ++populations[there];
    most_on_a_host = std::max(most_on_a_host, population);
    if (population == 1) {
      if (there == here) host = this->hosts();
      leaders.push_back(member);
    }
    if (there == here) locals.push_back(member);
    if (member == pe) place = population - 1;
  }
}

}  // namespace transom
