// Connects to a peer on its first use, and answers peers that do the same. Nothing here waits: a
// caller that gets nothing asks again. The caller holds the engine's lock.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <set>

#include "control/job_info.h"
#include "control/networks.h"
#include "control/nic_links.h"
#include "control/peer_table.h"
#include "control/tunnels.h"
#include "progress/timer.h"

namespace transom {

class ConnectionManager : Immovable {
 public:
  struct Owner {
    std::function<RemotePlace()> flush_words;  // this PE's; see Connection::connect()
    std::function<void(Peer&)> has_socket;
    std::function<void(const std::string&)> falls_back_to_tcp;  // and why
  };

  // Without the lock.
  ConnectionManager(JobInfo& job_info, Networks& networks, Routes& routes, ProgressEngine& engine,
                    ControlPlane& control, PeerTable& peers, const JobState& job,
                    const Settings& settings, Owner owner);

  // Whether a peer that the NIC reaches gets a lasting socket too, which tells of its end at once.
  // That is so at first. It is needless once some PE watches each other, and any failure ends the
  // job.
  void watch_nic_peers(bool watch);

  // Starts or continues the call for a socket, which then goes on by itself. Returns whether there
  // is one. A call that cannot get through fails the peer.
  bool connect(Peer& peer);
  // The same, but it takes no step of the call now.
  void connect_soon(Peer& peer);
  bool calling(const Peer& peer) const { return calls_.contains(peer.pe()); }

  // Starts or continues a question on the link or a tunnel, whose state is `reply`. Returns the
  // answer once it is there, and throws if that is a refusal.
  std::optional<std::string> ask(Peer& peer, std::shared_ptr<const ControlReply>& reply,
                                 ControlKind kind, uint64_t subject, std::string_view payload);

  // The stream that carries requests to `peer`, once it is ready.
  MessageStream* data_stream(Peer& peer);

  Tunnels& tunnels() { return tunnels_; }
  NicLinks& nic_links() { return nic_links_; }

  // Fails this PE if a failed peer turns out to live, and to have cut it off.
  void check_for_eviction_by(Peer& peer);

  // Drops the callers that have kept silent too long. Returns whether any are still waiting.
  bool drop_silent_callers();
  void stop_listening() { listeners_.clear(); }

 private:
  struct Call {
    std::optional<Dialer> dialer;  // empty while the peer's own call is due
    CallTime time{};
    Clock::time_point retry{};
  };

  void advance(Peer& peer, Call& call);
  void advance_soon();
  void advance_all();
  bool advance_check(int pe, Dialer& check);
  void accept_socket(ControlRequest& request);
  void accept_private_socket(ControlRequest& request);
  bool connect_control(Peer& peer);
  MessageStream* link_to(Peer& peer);
  void adopt(Peer& peer, Descriptor socket);

  int pe_;
  Networks& networks_;
  Routes& routes_;
  ProgressEngine& engine_;
  ControlPlane& control_;
  PeerTable& peers_;
  const JobState& job_;
  bool allows_tcp_;
  Owner owner_;
  bool watches_nic_peers_ = true;
  std::list<Listener> listeners_;
  Tunnels tunnels_;
  NicLinks nic_links_;
  std::set<int> without_queue_pair_;  // the PEs that TCP serves for that reason
  std::set<int> private_callers_;     // the PEs that have private sockets here
  // By PE.
  std::map<int, Call> calls_;
  std::map<int, Dialer> eviction_checks_;
  std::optional<Timer> timer_;  // for calls that no thread waits for
};

}  // namespace transom
