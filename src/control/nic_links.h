// Connects the NICs of this PE and a peer: the pair's message connection, and the far ends of the
// peer's RDMA connections. The two ends of a message connection travel in a query, whose socket
// then closes, so the pair needs no lasting one. Nothing here waits: a caller that gets nothing
// asks again. The caller holds the engine's lock.
#pragma once

#include <map>
#include <optional>

#include "control/networks.h"
#include "control/peer_table.h"
#include "control/query.h"
#include "control/routes.h"

namespace transom {

// One end of a NIC connection, as a control message carries it.
struct ConnectionEnd {
  ConnectionAddress address;
  uint64_t rails;
  RemotePlace flush_words{};  // see Connection::connect()
};

class NicLinks : Immovable {
 public:
  struct Owner {
    std::function<RemotePlace()> flush_words;  // this PE's
    std::function<void()> call_has_begun;      // it then needs advance_calls()
    std::function<void(Peer&)> accepted;       // the peer has asked for a message connection
  };

  // Without the lock.
  NicLinks(Networks& networks, Routes& routes, ProgressEngine& engine, ControlPlane& control,
           PeerTable& peers, Owner owner);

  // Starts or continues the set-up, and returns the stream once it is ready. Throws if either end
  // cannot make its half, and then starts anew at the next call.
  MessageStream* stream_to(Peer& peer);

  bool has_begun(const Peer& peer) const { return links_.contains(peer.pe()); }

  // Returns whether any is still under way.
  bool advance_calls();

  // Destroys our end of an RDMA connection of `peer`, which may be this PE.
  void close_passive_end(Peer& peer, uint64_t number);

 private:
  // Both ends make their half for whichever asks first. The answer tells the caller that the other
  // half is ready to receive. The callee learns that from the first message, or asks for itself.
  struct Link {
    enum class Stage : uint8_t { unused, with_driver, asking } stage = Stage::unused;
    FirstError error;
    // The driver thread sets these two, and has the first until the peer adopts it.
    std::unique_ptr<MessageStream> made;
    std::optional<ConnectionAddress> address;
  };

  struct Call {
    Query query;
    CallTime time{};
  };

  void start_call(Peer& peer, const Link& link);
  bool advance(Peer& peer, Call& call);
  void take_refusal(Peer& peer, Link& link, std::string why);
  void set_up(Peer& peer, Link& link, std::optional<ConnectionEnd> theirs);
  void accept(Peer& peer, ControlRequest& request, bool passive);
  // These two run on the driver thread, and return our end.
  ConnectionAddress make_stream(Peer& peer, Link& link, const std::optional<ConnectionEnd>& theirs);
  ConnectionAddress make_passive_end(Peer& peer, uint64_t number, const ConnectionAddress& theirs);

  Networks& networks_;
  Routes& routes_;
  ProgressEngine& engine_;
  ControlPlane& control_;
  PeerTable& peers_;
  Owner owner_;
  // By PE.
  std::map<int, Link> links_;
  std::map<int, Call> calls_;
};

}  // namespace transom
