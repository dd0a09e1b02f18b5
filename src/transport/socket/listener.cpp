#include "transport/socket/listener.h"

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/random.h"

namespace transom {

// A PE that either limit drops dials again, so stray connections can delay it but not block it.
constexpr size_t max_unverified = 64;
constexpr std::chrono::seconds patience{5};

Descriptor IncomingConnection::answer(Verdict verdict, std::span<const int> descriptors) {
  const Welcome welcome{verdict, proof_of(secret_, hello_, verdict)};
  if (!send_record(socket_, bytes_of(welcome), descriptors)) return {};
  return std::move(socket_);
}

Listener::Listener(Poller& poller, Descriptor socket, const Identity& identity,
                   std::vector<IpAddress> addresses,
                   std::function<void(IncomingConnection)> on_incoming)
    : poller_(poller),
      socket_(std::move(socket)),
      watch_(poller, socket_.get(), *this),
      identity_(identity),
      addresses_(std::move(addresses)),
      on_incoming_(std::move(on_incoming)),
      spare_(open_socket(AF_UNIX)) {}

bool Listener::drop_silent() {
  while (!unverified_.empty() && Clock::now() - unverified_.front().since() > patience) {
    unverified_.pop_front();
  }
  return !unverified_.empty();
}

// Accepts one connection per poll, so that a flood of callers cannot starve the peers.
void Listener::ready(bool /*writable*/) {
  Descriptor socket = open_descriptor(
      [&] { return accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  if (!socket) {
    if (errno != EMFILE && errno != ENFILE) return;
    if (std::exchange(spare_, {})) return;
    if (unverified_.empty())
      fail("cannot accept a connection: ", Errno{errno}, "; raise ulimit -n");
    unverified_.pop_front();
    return;
  }
  const Greeting greeting{.nonce = random_word()};
  if (!is_allowed(socket) || !send_record(socket, bytes_of(greeting))) return;
  if (unverified_.size() == max_unverified) unverified_.pop_front();
  unverified_.emplace_back(*this, std::move(socket), greeting);
}

bool Listener::is_allowed(const Descriptor& socket) const {
  const SocketAddress local(socket);
  if (local.family() == AF_UNIX) return same_user(socket);
  return std::find(addresses_.begin(), addresses_.end(), ip_address_of(*local.get())) !=
         addresses_.end();
}

Listener::Unverified::Unverified(Listener& listener, Descriptor socket, const Greeting& greeting)
    : listener_(listener),
      socket_(std::move(socket)),
      watch_(listener.poller_, socket_.get(), *this),
      greeting_(greeting) {}

void Listener::Unverified::ready(bool /*writable*/) {
  const Arrival arrival = receive_record(socket_, writable_bytes_of(hello_), filled_);
  if (arrival == Arrival::partial) return;
  Listener& listener = listener_;
  std::optional<IncomingConnection> incoming;
  if (arrival == Arrival::whole && proven()) {
    incoming.emplace(std::move(socket_), hello_, listener.identity_.secret);
  }
  listener.unverified_.remove_if([this](const Unverified& one) { return &one == this; });
  if (incoming) listener.on_incoming_(std::move(*incoming));
  if (!listener.spare_) listener.spare_ = open_socket(AF_UNIX);
}

bool Listener::Unverified::proven() const {
  const Identity& us = listener_.identity_;
  return hello_.version == protocol_version &&
         hello_.proof == proof_of(us.secret, greeting_, hello_) && hello_.to == us.pe &&
         hello_.from >= 0 && hello_.from < us.pes && hello_.from != us.pe;
}

}  // namespace transom
