// Another PE, as far as messages go. The caller holds the engine's lock, unless it says otherwise.
#pragma once

#include <mutex>
#include <optional>

#include "protocol/link.h"
#include "transport/socket/socket_channel.h"

namespace transom {

class Messenger;

class Peer final : Link::Owner, Immovable {
 public:
  Peer(Messenger& messenger, int pe, std::string name);

  // These need no lock.
  int pe() const { return pe_; }
  const std::string& name() const { return name_; }
  const Health& health() const { return health_; }
  // How many requests it has refused, of whichever context.
  uint64_t refusals() const { return refusals_.load(std::memory_order_acquire); }

  const std::string& last_refusal() const { return last_refusal_; }
  void refuse(const std::string& cause);

  // The socket carries set-up and the goodbye, and all else too unless there is a conduit.
  Link* control() { return control_ ? &*control_ : nullptr; }
  void connect(Descriptor socket, bool carries_data);

  Conduit* conduit() const { return conduit_.get(); }
  Link* conduit_link() { return conduit_link_ ? &*conduit_link_ : nullptr; }
  Conduit& open_conduit(unsigned rails);

  // Sends a frame of a rendezvous, at once.
  void send(const Header& header, std::span<const std::byte> payload = {});

  GpuPort& gpu_port() override;

  // Cuts it off. Everything that waits for it then throws `cause`.
  void fail(const std::string& cause) noexcept;

  // Held, before the engine's lock, by the one thread that sets up a connection to it.
  std::mutex setup;
  bool dialling = false;
  bool conduit_confirmed = false;  // its end is known to be connected too

  // When we last sent small requests, to tell a stream from a conversation.
  Clock::time_point last_send;
  uint64_t polls_at_last_send = 0;
  Link* held = nullptr;

  unsigned offers_waiting = 0;

 private:
  void answer_call(std::span<const std::byte> call, std::span<std::byte> result) override;
  void take_rendezvous(const Header& header, std::span<const std::byte> payload) override;
  void take_notice(FragmentId id) override;
  void refused(Status status) override;
  void lost(const std::string& cause) noexcept override;

  Messenger& messenger_;
  int pe_;
  std::string name_;
  Health health_;
  std::atomic<uint64_t> refusals_ = 0;
  std::string last_refusal_;

  std::optional<SocketChannel> socket_;
  std::optional<Link> control_;
  std::unique_ptr<Conduit> conduit_;
  std::optional<Link> conduit_link_;
};

std::string explain_refusal(const Peer& peer, Status status);

}  // namespace transom
