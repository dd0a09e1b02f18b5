// Notices failures that no operation would meet. Each PE keeps a socket to the next, so some PE
// sees every death at once, at the cost of two sockets for each PE whatever the job's size.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "control/connection_manager.h"
#include "control/membership.h"

namespace transom {

class FailureDetector final : Watcher {
 public:
  FailureDetector(const HostMap& host_map, const Networks& networks, ProgressEngine& engine,
                  ControlPlane& control, PeerTable& peers, ConnectionManager& connections,
                  Membership& membership, const JobState& job, const Settings& settings);

  // Without the engine's lock. It waits for the socket to the next PE.
  void start();

  // The rest is under it. With zero, a PE that is slow or stopped is never taken for dead.
  void set_deadline(Clock::duration deadline);
  bool found_any_silent() const { return !silent_hosts_.empty(); }
  bool found_silent(int host) const { return silent_hosts_.contains(host); }

 private:
  // A peer whose socket is stuck. That socket tries again ever more rarely, so a second one, which
  // only the peer's kernel needs to answer, shows whether its host can be reached.
  struct Suspect {
    Descriptor probe;
    unsigned silent_checks = 0;
    unsigned checks = 0;
    unsigned retransmits_while_silent = 0;  // of the stuck socket
  };

  struct Heartbeat {
    uint64_t heard = 0;
    uint64_t sent = 0;
    std::optional<uint64_t> ping_end;  // of the latest ping, in the socket's stream
    unsigned missed = 0;
  };

  void ready(bool writable) override;
  void check_hosts();
  void check(Peer& peer, const TcpStatus& status, Suspect& suspect);
  bool host_answers(const Peer& peer, Descriptor& probe) const;
  void check_heartbeats();
  bool is_alive(Peer& peer, Heartbeat& heartbeat);

  const HostMap& host_map_;
  const Networks& networks_;
  ProgressEngine& engine_;
  PeerTable& peers_;
  ConnectionManager& connections_;
  Membership& membership_;
  const JobState& job_;
  Clock::duration peer_timeout_;
  Clock::duration check_interval_;

  Descriptor launcher_;
  std::optional<Watch> launcher_watch_;

  std::optional<Timer> host_timer_;
  std::map<int, Suspect> suspects_;  // by PE
  std::set<int> silent_hosts_;

  Clock::duration deadline_{};
  std::optional<Timer> heartbeat_timer_;
  std::map<int, Heartbeat> heartbeats_;  // by PE
};

}  // namespace transom
