#include "control/routes.h"

#include <algorithm>

#include "base/text.h"

namespace transom {
namespace {

// The rest is left to MPI.
long usable(unsigned connections) { return long{connections} * 3 / 4; }

// Those of the PEs of the smallest host.
long most_remote_pes(const HostMap& host_map) {
  size_t fewest = host_map.pes();
  for (int host = 0; host < host_map.hosts(); ++host) {
    fewest = std::min(fewest, host_map.pes_of(host).size());
  }
  return host_map.pes() - static_cast<long>(fewest);
}

// One to each other host, and two for watching.
long links_with_relays(const HostMap& host_map) { return host_map.hosts() + 1; }

long count_direct_peers(const HostMap& host_map, const Settings& settings, unsigned connections) {
  return std::clamp<long>((usable(connections) - links_with_relays(host_map)) / 2, 0,
                          settings.direct_peers);
}

}  // namespace

Routes::Routes(const HostMap& host_map, const Settings& settings, unsigned connections,
               bool all_share_globals)
    : host_map_(host_map),
      is_large_(needs_relays(host_map, settings, connections)),
      maps_globals_(all_share_globals),
      direct_peers_(count_direct_peers(host_map, settings, connections)) {}

bool Routes::needs_relays(const HostMap& host_map, const Settings& settings, unsigned connections) {
  // One for messages, and both ends of RDMA for the default context and for the teams'.
  constexpr long connections_of_a_peer = 5;
  return settings.transports.shm &&
         most_remote_pes(host_map) >
             std::min<long>(settings.direct_peers, usable(connections) / connections_of_a_peer);
}

unsigned Routes::count_links(const HostMap& host_map, const Settings& settings,
                             unsigned connections) {
  if (!settings.transports.shm) return host_map.pes() - 1;
  const long all = most_remote_pes(host_map);
  return needs_relays(host_map, settings, connections) ? std::min(all, links_with_relays(host_map))
                                                       : all;
}

unsigned Routes::most_links(const HostMap& host_map, const Settings& settings,
                            unsigned connections) {
  if (!needs_relays(host_map, settings, connections))
    return std::min<unsigned>(host_map.pes(), connections);
  const long left = usable(connections) - 2 * count_direct_peers(host_map, settings, connections);
  return std::min<long>(host_map.pes(), std::max(left, links_with_relays(host_map)));
}

bool Routes::is_always_linked(int pe) const {
  const int distance = std::abs(pe - host_map_.pe());
  return host_map_.local_rank_of(pe) == host_map_.local_rank_of(host_map_.pe()) ||
         host_map_.on_this_host(pe) || distance == 1 || distance == host_map_.pes() - 1;
}

// Both hosts have a PE of the lower local rank.
int Routes::middle_of(int one, int other) const {
  if (host_map_.local_rank_of(one) > host_map_.local_rank_of(other)) std::swap(one, other);
  return host_map_.pes_of(host_map_.host_of(other))[host_map_.local_rank_of(one)];
}

std::string Routes::describe_wait(int pe, bool as_relay) const {
  return concat(
      host_map_.name_of(pe), as_relay ? ", which relays for its host," : "", " to answer",
      is_linked(pe) ? "; it" : concat(" by way of ", host_map_.name_of(middle_to(pe)), "; either"),
      " may be stopped or overloaded");
}

std::string Routes::describe() const {
  if (!relays()) return {};
  return concat("one PE of each other host relays for the rest; at most ", direct_peers_,
                " get a direct connection\n");
}

}  // namespace transom
