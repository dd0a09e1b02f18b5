// Opens a PE's channels: over a ring to each neighbour, and over the shared stream to other PEs.
#pragma once

#include <atomic>
#include <deque>

#include "bootstrap/host_map.h"
#include "channel/coalescer.h"
#include "channel/ring_channel.h"
#include "memory/backing.h"

namespace transom {

class ConnectionManager;
class Networks;
class PeerTable;
class Routes;

// Any thread may use it. Its channels end before it does.
class Channels : Immovable {
 public:
  struct Network {
    ProgressEngine& engine;
    const Networks& networks;
    const Routes& routes;
    PeerTable& peers;
    ConnectionManager& connections;
  };

  // The bytes that it needs of Backing::ring_memory().
  static size_t memory_size(const HostMap& host_map);

  // The neighbours' memory must be mapped.
  Channels(const HostMap& host_map, const Backing& backing, const Network& network);

  std::unique_ptr<Channel> open(uint64_t group, int pe);

  // The PE that passes on the messages of `pe`, if one does.
  std::optional<int> relay_to(int pe) const;

  // All groups share the rings. Call this before two threads can use channels at once.
  void lock_rings();

  // For a collective that waits. A neighbour whose ring is full may hold up the PE that it waits
  // for, so this moves all that the rings hold to the inboxes if one has asked for that.
  void make_room() {
    if (is_wanted_.load(std::memory_order_relaxed)) [[unlikely]] {
      empty_rings();
    }
  }

  // A message that no receive has taken.
  struct Stray {
    int pe;
    uint64_t group;
    uint64_t signature;
  };
  std::optional<Stray> find_stray();

 private:
  void empty_rings();

  Network network_;
  Coalescer coalescer_{network_.engine};
  std::atomic<bool>& is_wanted_;      // a neighbour has found its ring to this PE full
  std::deque<Neighbour> neighbours_;  // ascending
};

std::unique_ptr<Channel> open_stream_channel(const Channels::Network& network, Coalescer& coalescer,
                                             uint64_t group, int pe);

}  // namespace transom
