// Another PE and the connections to it that all contexts share. The caller holds the engine's lock,
// unless it says otherwise.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/health.h"
#include "base/quota.h"
#include "protocol/message_stream.h"

namespace transom {

class Peer;
struct Rendezvous;

// What all of a PE's peers serve, and whom they tell of what the protocol does not handle.
class PeerOwner : Immovable {
 public:
  virtual void take_control(Peer& peer, std::span<const std::byte> message) = 0;
  virtual void take_tunnelled(const Header& header, std::span<const std::byte> payload) = 0;
  virtual void lose(Peer& peer, const std::string& cause, Fault fault) noexcept = 0;
  virtual void expect_traffic() = 0;
  virtual Rendezvous& rendezvous() = 0;
  virtual GpuStaging* gpu_staging() = 0;

 protected:
  ~PeerOwner() = default;
};

// The owner of either end of a context's private socket.
class RequestsOnly : public MessageStream::Owner {
  void take_control(std::span<const std::byte> /*message*/) final { refuse(); }
  void take_rendezvous(const Header& /*header*/, std::span<const std::byte> /*payload*/) final {
    refuse();
  }
  void take_tunnelled(const Header& /*header*/, std::span<const std::byte> /*payload*/) final {
    refuse();
  }
  void take_notice(FragmentId /*id*/) final { refuse(); }
  std::shared_ptr<Inbox> inbox(uint64_t /*group*/) final { refuse(); }
  void expect_traffic() final {}
  [[noreturn]] static void refuse() { fail("it sent a frame by the wrong way"); }

 protected:
  ~RequestsOnly() = default;
};

class Peer final : MessageStream::Owner, Immovable {
 public:
  Peer(PeerOwner& owner, const StreamResources& resources, int pe, std::string name);

  // These need no lock.
  int pe() const { return pe_; }
  const std::string& name() const { return health_.name(); }
  const Health& health() const { return health_; }
  BatchMemory& batch_memory() const { return resources_.batch_memory; }

  // What carries the control plane: the lasting socket if there is one, or else the NICs. It may be
  // null.
  MessageStream* link() {
    return socket_stream_ ? socket_stream() : nic_is_ready() ? nic_stream() : nullptr;
  }

  // The socket carries all else too, unless the NICs do.
  MessageStream* socket_stream() { return socket_stream_ ? &*socket_stream_ : nullptr; }
  int socket() const { return socket_; }
  void adopt_socket(Worker& worker, Descriptor socket, bool carries_data);

  // Our end of a socket that one of its contexts has to itself.
  void adopt_private_socket(Worker& worker, Descriptor socket, Quota::Share share);
  // Ends those that it has closed. Returns whether any is left.
  bool drop_closed_private_sockets();

  // It takes the place of both shared connections where a third PE relays between the two.
  MessageStream* tunnel_stream() { return tunnel_stream_.get(); }
  void open_tunnel(Worker& worker);

  // The two that make an end need no lock, and the two that adopt one throw if the peer has failed.
  MessageStream* nic_stream() { return nic_stream_.get(); }
  std::unique_ptr<MessageStream> make_nic_stream(Worker& worker, unsigned rails);
  void adopt_nic_stream(std::unique_ptr<MessageStream>& stream);
  // Whether the peer's half is known to be connected too. What is sent before that is lost.
  bool nic_is_ready() const {
    return nic_is_confirmed_ || (nic_stream_ && nic_stream_->heard() != 0);
  }
  void confirm_nic() { nic_is_confirmed_ = true; }

  // Our end of an RDMA connection of one of its contexts, under the number that it chose.
  struct PassiveEnd {
    Quota::Share share;  // unless it counts against no limit
    std::unique_ptr<Connection> connection;
  };
  static std::unique_ptr<Connection> make_passive_end(Worker& worker, unsigned rails);
  void adopt_passive_end(uint64_t number, PassiveEnd& end);
  PassiveEnd release_passive_end(uint64_t number);

  // Cuts it off. Everything that waits for it then fails with `cause`.
  void close(const std::string& cause) noexcept;
  // The same, but the socket stays open, so that the peer notices nothing yet. Until `failing`, a
  // buffer that its stream has is still in use.
  void close_all_but_socket(const std::string& cause) noexcept;

  GpuStaging* gpu_staging() override { return owner_.gpu_staging(); }

  Inboxes inboxes;
  std::array<Completion, max_rails> probes{};  // of the NIC stream, which they outlive

  // Both ends of private sockets, for the failure detector.
  std::vector<int> private_sockets;
  bool said_goodbye = false;      // it will make no more requests
  bool was_told_goodbye = false;  // on its present link
  bool is_watched = false;      // it had a socket before this PE's goodbye, so it must not just go
  bool failing = false;         // it is being cut off, or has been
  bool hung_up = false;         // it had closed its socket when it was found to have failed
  unsigned offers_waiting = 0;  // its fragments that wait for a slot here

 private:
  struct PrivateEnd final : RequestsOnly {
    PrivateEnd(Peer& peer, Worker& worker, Descriptor socket, Quota::Share share);
    GpuStaging* gpu_staging() override { return peer.gpu_staging(); }
    void lost(const std::string& cause, Fault fault) noexcept override;

    Peer& peer;
    Quota::Share share;
    int descriptor;
    MessageStream stream;
  };

  void take_control(std::span<const std::byte> message) override {
    owner_.take_control(*this, message);
  }
  void take_rendezvous(const Header& header, std::span<const std::byte> payload) override;
  void take_tunnelled(const Header& header, std::span<const std::byte> payload) override {
    owner_.take_tunnelled(header, payload);
  }
  void take_notice(FragmentId id) override;
  std::shared_ptr<Inbox> inbox(uint64_t group) override { return inboxes.find(group); }
  void expect_traffic() override { owner_.expect_traffic(); }
  void lost(const std::string& cause, Fault fault) noexcept override {
    owner_.lose(*this, cause, fault);
  }

  PeerOwner& owner_;
  const StreamResources& resources_;
  int pe_;
  Health health_;
  int socket_ = -1;  // its stream owns it
  std::optional<MessageStream> socket_stream_;
  std::unique_ptr<MessageStream> nic_stream_;
  bool nic_is_confirmed_ = false;
  std::unique_ptr<MessageStream> tunnel_stream_;
  std::list<PrivateEnd> private_ends_;
  std::map<uint64_t, PassiveEnd> passive_ends_;
};

std::string explain_refusal(const Peer& peer, Status status);

}  // namespace transom
