// Byte streams between PEs that are not linked. Their frames cross two links, and the PE in the
// middle passes them on. A tunnel needs no set-up, descriptor or queue pair. Its sender keeps to a
// window, so the middle never has to refuse a frame, and a stopped PE holds up only its own
// tunnels. The caller holds the engine's lock.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "control/peer_table.h"
#include "control/routes.h"
#include "progress/engine.h"

namespace transom {

class Tunnels final : Worker, Task {
 public:
  // `link_to` gives the stream to a linked peer, once that is ready.
  Tunnels(const HostMap& host_map, const Routes& routes, ProgressEngine& engine, PeerTable& peers,
          const JobState& job, std::function<MessageStream*(Peer&)> link_to);
  ~Tunnels() override { engine_.cancel(*this); }

  MessageStream& stream_to(Peer& peer);

  // A frame that has come over a link.
  void take(const Header& header, std::span<const std::byte> payload);

  // For a PE that has stopped relaying: whether all that it had sent has arrived, or never will.
  bool is_drained(int pe);
  bool are_drained();

 private:
  class Tunnel;

  struct Frame {
    Header header;
    std::vector<std::byte> payload;
  };

  // What waits for room on one link.
  struct Backlog {
    std::deque<Frame> frames;
    std::deque<Tunnel*> senders;
  };

  std::unique_ptr<Connection> open(Receiver& receiver, ConnectionOptions options) override;
  bool poll(PollMode /*mode*/) override { return false; }
  Status advance() override;
  std::string describe() const override { return "room to relay a message"; }

  MessageStream* find_link(Peer& next);
  MessageStream* find_room(Peer& next);
  void send(Peer& next, const Header& header, std::span<const std::byte> payload);
  Backlog& backlog_of(Peer& next);
  bool work_off(Peer& next, Backlog& backlog);

  const HostMap& host_map_;
  const Routes& routes_;
  ProgressEngine& engine_;
  PeerTable& peers_;
  const JobState& job_;
  std::function<MessageStream*(Peer&)> link_to_;
  std::map<int, Tunnel*> tunnels_;   // by PE; the peers own them
  std::map<int, Backlog> backlogs_;  // by the PE at the link's other end
  bool is_scheduled_ = false;
};

}  // namespace transom
