#include "rma/private_sockets.h"

namespace transom {

PrivateSockets::PrivateSockets(Resources& resources)
    : resources_(resources),
      worker_(resources.networks.socket_transport().open_worker({.poller = &poller_})) {}

std::optional<MessageStream*> PrivateSockets::connect(Peer& peer, bool is_direct) {
  if (!entries_.contains(peer.pe())) {
    Quota::Share share;
    if (!is_direct && !(share = resources_.routes.outgoing_of_threads().take())) return nullptr;
    Entry& made = entries_.try_emplace(peer.pe(), *this, peer).first->second;
    made.share = std::move(share);
    made.dialer = resources_.control.dial_patiently(peer.pe(), ControlKind::private_socket,
                                                    is_direct ? 1 : 0);
  }
  Entry& entry = entries_.at(peer.pe());
  try {
    std::optional<Answer> answer;
    if (entry.dialer && !(answer = entry.dialer->step())) return std::nullopt;
    if (answer && answer->verdict == Verdict::yes) {
      entry.descriptor = answer->socket.get();
      entry.stream.emplace(*worker_, ConnectionOptions{.socket = std::move(answer->socket)}, entry,
                           resources_.streams, peer.pe());
      const ProgressEngine::Access access(resources_.engine);
      peer.private_sockets.push_back(entry.descriptor);
    }
  } catch (const Error&) {
    // If that is the peer's fault, the pair's lasting socket will tell.
  }
  entry.dialer.reset();
  return entry.stream ? &*entry.stream : nullptr;
}

bool PrivateSockets::disconnect(Peer& peer) {
  const ProgressEngine::Access access(resources_.engine, std::try_to_lock);
  if (!access) return false;
  if (const auto entry = entries_.extract(peer.pe())) {
    std::erase(peer.private_sockets, entry.mapped().descriptor);
  }
  return true;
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
