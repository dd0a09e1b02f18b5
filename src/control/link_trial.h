// Decides whose fault it is when the NIC gives up on a peer, in a job that survives failures. A PE
// behind a dead uplink sees the same as one whose peer is, and must not evict each that it tries.
// So it first reads from a few witnesses on other hosts, and the side with most of them lives on.
// The caller holds the engine's lock.
#pragma once

#include "control/connection_manager.h"

namespace transom {

class LinkTrial : Immovable {
 public:
  LinkTrial(const HostMap& host_map, const Networks& networks, ProgressEngine& engine,
            PeerTable& peers, ConnectionManager& connections, const JobState& job,
            const Settings& settings);

  // Connects to the witnesses, which may be impossible once the link has failed.
  void prepare();

  // Ends with PeerTable::give_up_on(), for the peer or for this PE.
  void add_suspect(Peer& peer);

 private:
  struct Witness {
    Peer* peer;
    bool has_read = false;  // in this trial
  };

  enum class Vote : uint8_t { abstains, connecting, silent, lost, answered };

  void start();
  Peer* find_witness_on(int host);
  void advance();
  Vote ask(Witness& witness);

  const HostMap& host_map_;
  const Networks& networks_;
  ProgressEngine& engine_;
  PeerTable& peers_;
  ConnectionManager& connections_;
  const JobState& job_;
  Clock::duration patience_;

  std::vector<Peer*> suspects_;
  std::vector<Witness> witnesses_;
  Clock::time_point deadline_;
  std::optional<Timer> timer_;
};

}  // namespace transom
