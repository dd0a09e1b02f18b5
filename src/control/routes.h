// Which PEs have connections of their own, and who relays between the others.
//
// In a small job any two PEs connect. In a large one a PE is *linked* only to its neighbours, to
// the PE of its own local rank on each other host, and to the two PEs that it watches for failures.
// For any other PE, the linked one on that host executes requests on the memory that it has mapped.
// What needs that PE's own process goes through a tunnel. A few busy PEs also get a direct
// connection.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <string>

#include "base/quota.h"
#include "base/settings.h"
#include "bootstrap/host_map.h"
#include "memory/segment.h"

namespace transom {

// Any thread may use it.
class Routes : Immovable {
 public:
  // `connections` is what a NIC has for each PE.
  Routes(const HostMap& host_map, const Settings& settings, unsigned connections,
         bool all_share_globals);

  static bool needs_relays(const HostMap& host_map, const Settings& settings, unsigned connections);

  // The most links to other hosts that a PE of such a job has.
  static unsigned count_links(const HostMap& host_map, const Settings& settings,
                              unsigned connections);

  // The most that it may make, as when it survives failures. Direct connections have the rest.
  static unsigned most_links(const HostMap& host_map, const Settings& settings,
                             unsigned connections);

  // Whether the job began with relays. Its direct connections stay bounded when those end.
  bool is_large() const { return is_large_; }

  // Relaxed: each user keeps the order of its own traffic when it sees the change.
  bool relays() const { return relays_.load(std::memory_order_relaxed); }
  // From now on this PE is linked to all, so that it needs no third PE to reach one.
  void stop_relaying() { relays_.store(false, std::memory_order_relaxed); }

  bool is_linked(int pe) const { return !relays() || is_always_linked(pe); }

  // The PE that executes our requests for `pe`. On a host with fewer PEs it may not be linked.
  int relay_of(int pe) const {
    const std::span pes = host_map_.pes_of(host_map_.host_of(pe));
    return pes[host_map_.local_rank_of(host_map_.pe()) % pes.size()];
  }

  bool relay_maps(SegmentId segment) const {
    return segment == SegmentId::heap || (segment == SegmentId::first_static && maps_globals_);
  }

  // For relayed::address().
  uint64_t bias_of(int pe) const {
    return static_cast<uint64_t>(host_map_.local_rank_of(pe))
           << relayed::rank_shift(host_map_.pes_of(host_map_.host_of(pe)).size());
  }

  // The PE that is linked to both ends of a tunnel.
  int middle_of(int one, int other) const;
  int middle_to(int pe) const { return middle_of(host_map_.pe(), pe); }

  // What a hang report says of a wait for the answer of `pe`.
  std::string describe_wait(int pe, bool as_relay) const;

  // The direct connections that this PE's contexts make, and those that it accepts.
  Quota& outgoing() { return outgoing_; }
  Quota& incoming() { return incoming_; }
  // The same for the sockets that spare the contexts of threads a lock.
  Quota& outgoing_of_threads() { return outgoing_of_threads_; }
  Quota& incoming_of_threads() { return incoming_of_threads_; }

  // A line for people, or nothing.
  std::string describe() const;

 private:
  bool is_always_linked(int pe) const;

  const HostMap& host_map_;
  bool is_large_;
  std::atomic<bool> relays_{is_large_};
  bool maps_globals_;
  long direct_peers_;
  Quota outgoing_{direct_peers_};
  Quota incoming_{direct_peers_};
  // Most descriptors are left to the program.
  long sockets_of_threads_ =
      std::min({128L, sysconf(_SC_OPEN_MAX) / 16, relays() ? direct_peers_ : LONG_MAX});
  Quota outgoing_of_threads_{sockets_of_threads_};
  Quota incoming_of_threads_{sockets_of_threads_};
};

}  // namespace transom
