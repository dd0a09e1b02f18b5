// Connects to a peer on its first use, and answers peers that do the same. Nothing here waits: a
// caller that gets nothing asks again. The caller holds the engine's lock.
#pragma once

#include <unistd.h>

#include <list>
#include <map>
#include <optional>
#include <set>

#include "control/job_info.h"
#include "control/networks.h"
#include "control/peer_table.h"
#include "control/tunnels.h"
#include "progress/timer.h"

namespace transom {

// One end of a NIC connection, as a control message carries it.
struct ConnectionEnd {
  ConnectionAddress address;
  uint64_t rails;
  RemotePlace flush_words{};  // in a reply; see Connection::connect()
};

class ConnectionManager : Immovable {
 public:
  // Without the lock. `flush_words` gives this PE's; see Connection::connect().
  ConnectionManager(JobInfo& job_info, Networks& networks, Routes& routes, ProgressEngine& engine,
                    ControlPlane& control, PeerTable& peers, const JobState& job,
                    const Settings& settings, std::function<RemotePlace()> flush_words,
                    std::function<void(Peer&)> on_connected);

  // Starts or continues the call for a socket, which then goes on by itself. Returns whether there
  // is one. A call that cannot get through fails the peer.
  bool connect(Peer& peer);
  // The same, but it takes no step of the call now.
  void connect_soon(Peer& peer);
  bool calling(const Peer& peer) const { return calls_.contains(peer.pe()); }

  // Starts or continues a question on that socket or a tunnel, whose state is `reply`. Returns the
  // answer once it is there, and throws if that is a refusal.
  std::optional<std::string> ask(Peer& peer, std::shared_ptr<const ControlReply>& reply,
                                 ControlKind kind, uint64_t subject, std::string_view payload);

  // The stream that carries requests to `peer`, once it is ready.
  MessageStream* data_stream(Peer& peer);

  Tunnels& tunnels() { return tunnels_; }

  // Destroys our end of an RDMA connection of `peer`, which may be this PE.
  void close_passive_end(Peer& peer, uint64_t number);

  // Fails this PE if a failed peer turns out to live, and to have cut it off.
  void check_for_eviction_by(Peer& peer);

  // Drops the callers that have kept silent too long. Returns whether any are still waiting.
  bool drop_silent_callers();
  void stop_listening() { listeners_.clear(); }

 private:
  struct Call {
    std::optional<Dialer> dialer;  // empty while the peer's own call is due
    Clock::time_point since = Clock::now();
    Clock::time_point retry{};
    bool overdue = false;
  };

  // Both ends make their half for whichever asks first. Each then asks for itself, since the answer
  // is what tells it that the other half is ready to receive.
  struct NicStream {
    enum class Stage : uint8_t { unused, with_driver, asking, ready } stage = Stage::unused;
    std::shared_ptr<const ControlReply> reply;
    FirstError error;
    // The driver thread sets these two, and has the first until the peer adopts it.
    std::unique_ptr<MessageStream> made;
    std::optional<ConnectionAddress> address;
  };

  void advance(Peer& peer, Call& call);
  void advance_soon();
  void advance_all();
  bool advance_check(int pe, Dialer& check);
  void accept_socket(ControlRequest& request);
  void accept_private_socket(ControlRequest& request);
  MessageStream* link_to(Peer& peer);
  void adopt(Peer& peer, Descriptor socket);
  void set_up(Peer& peer, NicStream& state, std::optional<ConnectionAddress> theirs);
  void accept_nic_connection(ControlRequest& request, bool passive);
  // These two run on the driver thread, and return our end.
  ConnectionAddress make_nic_stream(Peer& peer, NicStream& state,
                                    const std::optional<ConnectionAddress>& theirs);
  ConnectionAddress make_passive_end(Peer& peer, uint64_t number, const ConnectionAddress& theirs);

  int pe_;
  Networks& networks_;
  Routes& routes_;
  ProgressEngine& engine_;
  ControlPlane& control_;
  PeerTable& peers_;
  const JobState& job_;
  std::chrono::seconds timeout_;
  std::function<RemotePlace()> flush_words_;
  std::function<void(Peer&)> on_connected_;
  std::list<Listener> listeners_;
  Tunnels tunnels_;
  std::set<int> private_callers_;  // the PEs that have private sockets here
  // By PE.
  std::map<int, Call> calls_;
  std::map<int, Dialer> eviction_checks_;
  std::map<int, NicStream> nic_streams_;
  std::optional<Timer> timer_;  // for calls that no thread waits for
};

}  // namespace transom
