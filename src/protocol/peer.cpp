#include "protocol/peer.h"

#include "protocol/rendezvous.h"

namespace transom {

Peer::Peer(PeerOwner& owner, const StreamResources& resources, int pe, std::string name)
    : owner_(owner), resources_(resources), pe_(pe), health_(std::move(name)) {}

void Peer::adopt_socket(Worker& worker, Descriptor socket, bool carries_data) {
  const int descriptor = socket.get();
  socket_stream_.emplace(worker, ConnectionOptions{.socket = std::move(socket)},
                         static_cast<Owner&>(*this), resources_, pe_);
  socket_stream_->connection().carries_data = carries_data;
  was_told_goodbye = false;
  socket_ = descriptor;
}

void Peer::adopt_private_socket(Worker& worker, Descriptor socket, Quota::Share share) {
  private_sockets.push_back(
      private_ends_.emplace_back(*this, worker, std::move(socket), std::move(share)).descriptor);
}

bool Peer::drop_closed_private_sockets() {
  private_ends_.remove_if([this](const PrivateEnd& end) {
    if (!end.stream.is_closed() || end.stream.is_holding()) return false;
    std::erase(private_sockets, end.descriptor);
    return true;
  });
  return !private_ends_.empty();
}

void Peer::open_tunnel(Worker& worker) {
  tunnel_stream_ = std::make_unique<MessageStream>(worker, ConnectionOptions{.pe = pe_},
                                                   static_cast<Owner&>(*this), resources_, pe_);
}

Peer::PrivateEnd::PrivateEnd(Peer& peer, Worker& worker, Descriptor socket, Quota::Share share)
    : peer(peer),
      share(std::move(share)),
      descriptor(socket.get()),
      stream(worker, {.socket = std::move(socket)}, *this, peer.resources_, peer.pe_) {}

// If the peer has ended, its lasting socket tells whether that is a failure.
void Peer::PrivateEnd::lost(const std::string& cause, Fault fault) noexcept {
  stream.close();
  if (fault == Fault::local) peer.lost(cause, fault);
}

std::unique_ptr<MessageStream> Peer::make_nic_stream(Worker& worker, unsigned rails) {
  return std::make_unique<MessageStream>(worker, ConnectionOptions{.rails = rails},
                                         static_cast<Owner&>(*this), resources_, pe_);
}

void Peer::adopt_nic_stream(std::unique_ptr<MessageStream>& stream) {
  health_.check();
  nic_stream_ = std::move(stream);
  nic_stream_->connection().start();
}

std::unique_ptr<Connection> Peer::make_passive_end(Worker& worker, unsigned rails) {
  // A passive end has no events. The origin's end learns of every failure.
  static struct Nobody final : Receiver {
    void closed(const std::string& /*cause*/, Fault /*fault*/) override {}
  } nobody;
  return worker.open(nobody, {.rails = rails, .passive = true});
}

void Peer::adopt_passive_end(uint64_t number, PassiveEnd& end) {
  health_.check();
  std::swap(passive_ends_[number], end);
}

Peer::PassiveEnd Peer::release_passive_end(uint64_t number) {
  auto end = passive_ends_.extract(number);
  return end ? std::move(end.mapped()) : PassiveEnd{};
}

void Peer::close(const std::string& cause) noexcept {
  if (socket_stream_) socket_stream_->close();
  close_all_but_socket(cause);
}

void Peer::close_all_but_socket(const std::string& cause) noexcept {
  if (nic_stream_) nic_stream_->close();
  if (tunnel_stream_) tunnel_stream_->close();
  for (PrivateEnd& end : private_ends_) end.stream.close();
  passive_ends_.clear();
  health_.set_failed(cause);
  if (nic_stream_) owner_.rendezvous().origin.cancel(*this);
}

void Peer::take_rendezvous(const Header& header, std::span<const std::byte> payload) {
  if (!nic_stream_) fail("it asks for a rendezvous without an RDMA connection");
  if (is_offer(header.kind)) {
    owner_.rendezvous().target.take(*this, header, body_of<Offer>(payload));
  } else {
    owner_.rendezvous().origin.take(*this, header, payload);
  }
}

void Peer::take_notice(FragmentId id) {
  if (StagingPool::side_of(id) == Side::target) {
    owner_.rendezvous().target.take_notice(*this, id);
  } else {
    owner_.rendezvous().origin.take_notice(*this, id);
  }
}

std::string explain_refusal(const Peer& peer, Status status) {
  const char* why =
      "the range is not symmetric memory there; make the same allocations on every PE";
  if (status == Status::no_memory) {
    why = "it has no memory to lend for it; raise ulimit -l there, or set TRANSOM_RENDEZVOUS=copy";
  } else if (status == Status::copy_failed) {
    why = "a copy of its GPU memory failed; look there for a kernel that crashed, and at dmesg";
  }
  return concat(peer.name(), " refused a transfer: ", why);
}

}  // namespace transom
