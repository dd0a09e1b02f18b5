#include "protocol/peer.h"

#include <poll.h>

#include <algorithm>

#include "protocol/messenger.h"

namespace transom {

Peer::Peer(Messenger& messenger, int pe, std::string name)
    : messenger_(messenger), pe_(pe), health_(std::move(name)) {}

void Peer::connect(Descriptor socket, bool carries_data) {
  descriptor_ = socket.get();
  socket_.emplace(messenger_.sockets_, std::move(socket), carries_data);
  control_.emplace(*socket_, static_cast<Link::Owner&>(*this), messenger_.memory_,
                   messenger_.settings_.queue_depth);
  carries_data_ = carries_data;
  if (messenger_.leaving_) tell(Kind::goodbye);
}

void Peer::expect_traffic() {
  if (std::exchange(has_traffic_, true)) return;
  if (carries_data_) ++messenger_.data_sockets_;
  messenger_.engine_.start_polling();
}

std::chrono::milliseconds Peer::silence() const {
  return socket_ ? socket_->silence() : std::chrono::milliseconds{};
}

void Peer::tell(Kind kind, std::span<const std::byte> payload) noexcept {
  if (!control_ || health_.failed()) return;
  control_->tell({.kind = kind}, payload.first(std::min(payload.size(), small_payload)));
  control_->flush();
}

void Peer::tell(Kind kind, std::string_view text) noexcept {
  tell(kind, std::as_bytes(std::span(text)));
}

Conduit& Peer::open_conduit(unsigned rails) {
  health_.check();
  if (!conduit_) {
    conduit_ = messenger_.fabric_->open_conduit(rails);
    conduit_link_.emplace(*conduit_, static_cast<Link::Owner&>(*this), messenger_.memory_,
                          messenger_.settings_.queue_depth);
  }
  return *conduit_;
}

void Peer::send(const Header& header, std::span<const std::byte> payload) {
  conduit_link_->tell(header, payload);
  conduit_link_->flush();
}

void Peer::fail(const std::string& cause, Kind parting) noexcept {
  if (std::exchange(failing_, true)) return;
  pollfd socket{descriptor_, POLLRDHUP, 0};
  hung_up_ = ::poll(&socket, 1, 0) == 1;
  // Without this, it could only say that we closed the connection.
  if (!messenger_.has_left(*this)) tell(parting, cause);
  if (control_) control_->cut();
  if (conduit_link_) conduit_link_->cut();
  if (messenger_.fabric_ != nullptr) messenger_.fabric_->cut_circuits_from(pe_);
  health_.set_failed(cause);
  if (messenger_.rendezvous_) messenger_.rendezvous_->origin.cancel(*this);
  messenger_.engine_.remind();  // its fragments have to be wound up
  if (!messenger_.has_left(*this) && !messenger_.broken()) messenger_.owner_.bereaved(*this);
}

void Peer::answer_call(std::span<const std::byte> call, std::span<std::byte> result) {
  messenger_.owner_.answer_call(*this, call, result);
}

void Peer::take_rendezvous(const Header& header, std::span<const std::byte> payload) {
  if (!conduit_) transom::fail("it asks for a rendezvous without an RDMA connection");
  if (header.kind < Kind::rtr) {
    messenger_.rendezvous_->target.take(*this, header, body_of<Offer>(payload));
  } else {
    messenger_.rendezvous_->origin.take(*this, header, payload);
  }
}

void Peer::take_notice(FragmentId id) {
  if (StagingPool::side_of(id) == Side::target) {
    messenger_.rendezvous_->target.take_notice(*this, id);
  } else {
    messenger_.rendezvous_->origin.take_notice(*this, id);
  }
}

GpuPort& Peer::gpu_port() { return *messenger_.gpu_port_; }

void Peer::take_word(Kind kind, std::span<const std::byte> payload) {
  const std::string text(reinterpret_cast<const char*>(payload.data()), payload.size());
  if (kind == Kind::note) return messenger_.owner_.take_note(*this, payload);
  if (kind == Kind::farewell) return lost(text);
  if (kind == Kind::dismissal) return messenger_.dismissed_by(*this, text);
  said_goodbye_ = messenger_.heard_goodbye_ = true;
}

void Peer::lost(const std::string& cause) noexcept {
  if (failing_) return;
  fail(concat("lost ", name(), ": ", cause));
  if (!messenger_.has_left(*this)) messenger_.report_loss(health_.cause());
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
