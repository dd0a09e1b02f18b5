// Another PE, as far as messages go. The caller holds the engine's lock, unless it says otherwise.
#pragma once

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
  const std::string& name() const { return health_.name(); }
  const Health& health() const { return health_; }

  // The socket carries set-up and the goodbye, and all else too unless there is a conduit.
  Link* control() { return control_ ? &*control_ : nullptr; }
  void connect(Descriptor socket, bool carries_data);

  // Until then its socket only shows that it lives, and threads that wait do not poll for its sake.
  void expect_traffic() override;

  // How long its host has left the socket unanswered.
  std::chrono::milliseconds silence() const;
  bool said_goodbye() const { return said_goodbye_; }
  // Whether it had closed its socket when it was found to have failed.
  bool hung_up() const { return hung_up_; }

  // Sends a frame that is no request on the socket, at once, if there is one.
  void tell(Kind kind, std::span<const std::byte> payload = {}) noexcept;
  void tell(Kind kind, std::string_view text) noexcept;

  Conduit* conduit() const { return conduit_.get(); }
  Link* conduit_link() { return conduit_link_ ? &*conduit_link_ : nullptr; }
  Conduit& open_conduit(unsigned rails);

  // Sends a frame of a rendezvous, at once.
  void send(const Header& header, std::span<const std::byte> payload = {});

  GpuPort& gpu_port() override;

  // Cuts it off, with `parting` as the last frame. Everything that waits for it then throws
  // `cause`.
  void fail(const std::string& cause, Kind parting = Kind::dismissal) noexcept;

  // The same, for a failure that no caller will report.
  void lost(const std::string& cause) noexcept override;

  bool conduit_confirmed = false;  // its end is known to be connected too

  // When we last sent small requests, to tell a stream from a conversation.
  Clock::time_point last_send;
  uint64_t waits_at_last_send = 0;
  Link* held = nullptr;

  unsigned offers_waiting = 0;

 private:
  void answer_call(std::span<const std::byte> call, std::span<std::byte> result) override;
  void take_rendezvous(const Header& header, std::span<const std::byte> payload) override;
  void take_notice(FragmentId id) override;
  void take_word(Kind kind, std::span<const std::byte> payload) override;

  Messenger& messenger_;
  int pe_;
  Health health_;
  bool carries_data_ = false;
  bool has_traffic_ = false;
  bool said_goodbye_ = false;
  bool failing_ = false;
  bool hung_up_ = false;

  int descriptor_ = -1;  // socket_ owns it
  std::optional<SocketChannel> socket_;
  std::optional<Link> control_;
  std::unique_ptr<Conduit> conduit_;
  std::optional<Link> conduit_link_;
};

std::string explain_refusal(const Peer& peer, Status status);

}  // namespace transom
