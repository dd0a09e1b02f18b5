#include "control/control_plane.h"

#include "control/job_info.h"
#include "control/networks.h"
#include "progress/engine.h"

namespace transom {

Peer& ControlRequest::peer() const {
  if (peer_ == nullptr) fail("it sent a control message by the wrong way");
  return *peer_;
}

Descriptor ControlRequest::reply(Verdict verdict, std::string_view payload,
                                 std::span<const int> descriptors) {
  if (!incoming_) {
    const ControlPlane::Head head{ControlKind::reply, std::exchange(number_, 0),
                                  static_cast<uint64_t>(verdict)};
    if (head.number != 0) plane_->deliver(*peer_, ControlPlane::encode(head, payload));
    return {};
  }
  Descriptor socket = incoming_->answer(verdict, descriptors);
  if (socket && !payload.empty()) {
    ControlPayload padded{};
    payload.copy(reinterpret_cast<char*>(padded.data()), padded.size());
    send_record(socket, padded);
  }
  return socket;
}

ControlPlane::ControlPlane(const JobInfo& job_info, const Networks& networks,
                           ProgressEngine& engine, std::chrono::seconds peer_timeout)
    : job_info_(job_info), networks_(networks), engine_(engine), peer_timeout_(peer_timeout) {}

void ControlPlane::handle(ControlKind kind, Handler handler) {
  const std::lock_guard lock(engine_);
  handlers_.at(static_cast<size_t>(kind)) = std::move(handler);
}

std::string ControlPlane::encode(const Head& head, std::string_view payload) {
  return std::string(payload_of(head)).append(payload.substr(0, sizeof(ControlPayload)));
}

void ControlPlane::send(Peer& peer, std::string_view message) noexcept {
  const ControlKind kind = load_unaligned<Head>(message.data()).kind;
  MessageStream* stream = peer.link();
  if (stream == nullptr && (kind <= ControlKind::disconnect_rdma || kind == ControlKind::reply)) {
    stream = peer.tunnel_stream();
  }
  if (stream != nullptr) stream->send({.kind = Kind::control}, std::as_bytes(std::span(message)));
}

void ControlPlane::tell(Peer& peer, ControlKind kind, uint64_t subject,
                        std::string_view payload) noexcept {
  send(peer, encode({kind, 0, subject}, payload));
}

std::shared_ptr<const ControlReply> ControlPlane::ask(Peer& peer, ControlKind kind,
                                                      uint64_t subject, std::string_view payload) {
  if (++asked_ == 0) ++asked_;
  auto reply = awaited_[{peer.pe(), asked_}] = std::make_shared<ControlReply>();
  deliver(peer, encode({kind, asked_, subject}, payload));
  return reply;
}

void ControlPlane::deliver(Peer& peer, const std::string& message) {
  if (peer.pe() == job_info_.host_map.pe()) return receive(peer, std::as_bytes(std::span(message)));
  send(peer, message);
}

Dialer ControlPlane::dial(int pe, ControlKind kind, Clock::duration timeout, uint64_t subject,
                          std::string_view payload) const {
  Hello hello{.kind = static_cast<uint32_t>(kind),
              .from = job_info_.host_map.pe(),
              .to = pe,
              .subject = subject};
  payload.copy(reinterpret_cast<char*>(hello.payload.data()), sizeof hello.payload);
  const bool lasting = kind == ControlKind::socket || kind == ControlKind::private_socket;
  return {networks_.addresses(pe, lasting), job_info_.secret, hello, timeout};
}

Dialer ControlPlane::dial_patiently(int pe, ControlKind kind, uint64_t subject,
                                    std::string_view payload) const {
  Dialer dialer = dial(pe, kind, peer_timeout_ + std::chrono::seconds(1), subject, payload);
  dialer.be_patient();
  return dialer;
}

void ControlPlane::receive(Peer& peer, std::span<const std::byte> message) {
  const auto head = body_of<Head>(message.first(std::min(message.size(), sizeof(Head))));
  ControlRequest request;
  request.pe_ = peer.pe();
  request.subject_ = head.subject;
  request.payload_.assign(reinterpret_cast<const char*>(message.data()) + sizeof head,
                          message.size() - sizeof head);
  if (head.kind == ControlKind::reply) {
    const auto awaited = awaited_.extract({peer.pe(), head.number});
    if (!awaited) fail("it answered a control message that was not sent");
    awaited.mapped()->verdict = static_cast<Verdict>(head.subject);
    awaited.mapped()->payload = std::move(request.payload_);
    awaited.mapped()->arrived = true;
    return;
  }
  if (head.kind < ControlKind::keys || head.kind > ControlKind::reply) {
    fail("it sent a control message of no known kind");
  }
  request.plane_ = this;
  request.peer_ = &peer;
  request.number_ = head.number;
  try {
    handlers_[static_cast<size_t>(head.kind)](request);
  } catch (const Error& error) {
    if (request.number_ == 0) throw;
    request.reply(Verdict::no, error.what());
  }
}

void ControlPlane::receive(IncomingConnection incoming) {
  const auto kind = static_cast<ControlKind>(incoming.kind());
  if ((kind >= ControlKind::keys && kind != ControlKind::ping) || !handlers_[incoming.kind()])
    return;
  ControlRequest request;
  request.pe_ = incoming.pe();
  request.subject_ = incoming.subject();
  request.payload_.assign(reinterpret_cast<const char*>(incoming.payload().data()),
                          incoming.payload().size());
  request.incoming_.emplace(std::move(incoming));
  handlers_[static_cast<size_t>(kind)](request);
}

}  // namespace transom
