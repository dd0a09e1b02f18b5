// Decides whose fault it is when the NIC gives up on a peer, in a job that survives failures. A PE
// behind a dead uplink sees the same as one whose peer is, and must not evict each that it tries.
// So it first reads from third hosts. The caller holds the engine's lock.
#pragma once

#include <map>
#include <set>

#include "control/connection_manager.h"

namespace transom {

class LinkTrial : Immovable {
 public:
  LinkTrial(const HostMap& host_map, const Networks& networks, ProgressEngine& engine,
            PeerTable& peers, ConnectionManager& connections, const Settings& settings);

  // Ends with PeerTable::give_up_on(), for the peer or for this PE.
  void add_suspect(Peer& peer);

 private:
  using Reads = std::array<Completion, max_rails>;

  enum class Outcome : uint8_t { unknown, silent, answered };

  void choose_witnesses();
  void advance();
  Outcome try_witness(Peer& witness, bool& has_read);

  const HostMap& host_map_;
  const Networks& networks_;
  ProgressEngine& engine_;
  PeerTable& peers_;
  ConnectionManager& connections_;
  Clock::duration patience_;

  std::vector<Peer*> suspects_;
  std::map<int, bool> witnesses_;  // by PE: whether this trial has posted its reads
  Clock::time_point deadline_;
  std::map<int, Reads> reads_;  // by PE; a read may outlast its trial
  std::optional<Timer> timer_;
};

}  // namespace transom
