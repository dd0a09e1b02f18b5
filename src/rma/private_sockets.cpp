#include "rma/private_sockets.h"

namespace transom {

PrivateSockets::PrivateSockets(Resources& resources)
    : resources_(resources),
      worker_(resources.networks.socket_transport().open_worker({.poller = &poller_})) {}

std::optional<MessageStream*> PrivateSockets::connect(Peer& peer) {
  if (resources_.sockets_left <= 0 && !entries_.contains(peer.pe())) return nullptr;
  const auto [place, is_new] = entries_.try_emplace(peer.pe(), *this, peer);
  Entry& entry = place->second;
  if (is_new && resources_.sockets_left-- > 0) {
    entry.dialer = resources_.control.dial_patiently(peer.pe(), ControlKind::private_socket);
  }
  try {
    std::optional<Answer> answer;
    if (entry.dialer && !(answer = entry.dialer->step())) return std::nullopt;
    if (answer && answer->verdict == Verdict::yes) {
      const int descriptor = answer->socket.get();
      entry.stream.emplace(*worker_, ConnectionOptions{.socket = std::move(answer->socket)}, entry,
                           resources_.streams, peer.pe());
      const ProgressEngine::Access access(resources_.engine);
      peer.private_sockets.push_back(descriptor);
    }
  } catch (const Error&) {
    // If that is the peer's fault, the pair's lasting socket will tell.
  }
  entry.dialer.reset();
  return entry.stream ? &*entry.stream : nullptr;
}

bool PrivateSockets::poll() {
  std::erase_if(losses_, [this](const Loss& loss) {
    if (Clock::now() < loss.due) return false;
    lose(*loss.peer, loss.cause, Fault::remote);
    return true;
  });
  return worker_->poll(PollMode::quick);
}

void PrivateSockets::lose(Peer& peer, const std::string& cause, Fault fault) const {
  const ProgressEngine::Access access(resources_.engine);
  resources_.peers.lose(peer, cause, fault);
}

// A peer that ends says why on the lasting socket, so that gets the time to be read first.
void PrivateSockets::Entry::lost(const std::string& cause, Fault fault) noexcept {
  if (stream) stream->close();
  if (fault == Fault::local) return owner.lose(peer, cause, fault);
  owner.losses_.push_back({&peer, cause, Clock::now() + std::chrono::seconds(1)});
}

}  // namespace transom
