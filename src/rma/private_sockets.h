// The sockets that a context has to itself: so that the messages of one of several threads need no
// lock, or as a direct connection past a relay. They carry only its requests and their replies.
#pragma once

#include <map>

#include "control/connection_manager.h"

namespace transom {

// One thread at a time uses it, with or without the engine's lock.
class PrivateSockets : Immovable {
 public:
  struct Resources {
    const Networks& networks;
    Routes& routes;
    ProgressEngine& engine;
    const ControlPlane& control;
    PeerTable& peers;
    const StreamResources& streams;
  };

  explicit PrivateSockets(Resources& resources);

  // Starts or continues the call. Returns nothing until that is over, and null if there is no such
  // socket to be had. The stream that all contexts share then serves.
  std::optional<MessageStream*> connect(Peer& peer, bool is_direct);
  // For one that is idle. Returns false if it must be called again.
  bool disconnect(Peer& peer);

  bool poll();

 private:
  struct Entry final : RequestsOnly {
    Entry(PrivateSockets& owner, Peer& peer) : owner(owner), peer(peer) {}
    GpuStaging* gpu_staging() override { return nullptr; }
    void lost(const std::string& cause, Fault fault) noexcept override;

    PrivateSockets& owner;
    Peer& peer;
    Quota::Share share;  // the endpoint has that of a direct one
    int descriptor = -1;
    std::optional<Dialer> dialer;
    std::optional<MessageStream> stream;
  };

  struct Loss {
    Peer* peer;
    std::string cause;
    Clock::time_point due;
  };

  void lose(Peer& peer, const std::string& cause, Fault fault) const;

  Resources& resources_;
  Poller poller_;
  std::unique_ptr<Worker> worker_;
  std::map<int, Entry> entries_;  // by PE
  std::vector<Loss> losses_;
};

}  // namespace transom
