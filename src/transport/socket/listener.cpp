#include "transport/socket/listener.h"

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "base/random.h"

namespace transom {

// A PE that is dropped for either limit calls again, so strays can delay it but not lock it out.
constexpr size_t max_strangers = 64;
constexpr std::chrono::seconds patience{5};

Descriptor Visitor::answer(Verdict verdict, std::span<const int> descriptors) {
  const Welcome welcome{verdict, proof_of(secret_, hello_, verdict)};
  if (!send_record(socket_, bytes_of(welcome), descriptors)) return {};
  return std::move(socket_);
}

Listener::Listener(Poller& poller, Descriptor socket, const Identity& identity,
                   std::vector<IpAddress> addresses, std::function<void(Visitor)> on_visitor)
    : poller_(poller),
      socket_(std::move(socket)),
      watch_(poller, socket_.get(), *this),
      identity_(identity),
      addresses_(std::move(addresses)),
      on_visitor_(std::move(on_visitor)),
      spare_(open_socket(AF_UNIX)) {}

bool Listener::drop_silent() {
  while (!strangers_.empty() && Clock::now() - strangers_.front().since() > patience) {
    strangers_.pop_front();
  }
  return !strangers_.empty();
}

// One caller a turn, so that a flood cannot keep us from the peers.
void Listener::ready(bool /*writable*/) {
  Descriptor socket = open_descriptor(
      [&] { return accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC); });
  if (!socket) {
    if (errno != EMFILE && errno != ENFILE) return;
    if (std::exchange(spare_, {})) return;
    if (strangers_.empty()) fail("cannot accept a connection: ", Errno{errno}, "; raise ulimit -n");
    strangers_.pop_front();
    return;
  }
  const Greeting greeting{.nonce = random_word()};
  if (!came_the_right_way(socket) || !send_record(socket, bytes_of(greeting))) return;
  if (strangers_.size() == max_strangers) strangers_.pop_front();
  strangers_.emplace_back(*this, std::move(socket), greeting);
}

bool Listener::came_the_right_way(const Descriptor& socket) const {
  const SocketAddress local(socket);
  if (local.family() == AF_UNIX) return same_user(socket);
  return std::find(addresses_.begin(), addresses_.end(), ip_address_of(*local.get())) !=
         addresses_.end();
}

Listener::Stranger::Stranger(Listener& listener, Descriptor socket, const Greeting& greeting)
    : listener_(listener),
      socket_(std::move(socket)),
      watch_(listener.poller_, socket_.get(), *this),
      greeting_(greeting) {}

void Listener::Stranger::ready(bool /*writable*/) {
  const Arrival arrival = receive_record(socket_, writable_bytes_of(hello_), filled_);
  if (arrival == Arrival::partial) return;
  Listener& listener = listener_;
  std::optional<Visitor> visitor;
  if (arrival == Arrival::whole && proven()) {
    visitor.emplace(std::move(socket_), hello_, listener.identity_.secret);
  }
  listener.strangers_.remove_if([this](const Stranger& one) { return &one == this; });
  if (visitor) listener.on_visitor_(std::move(*visitor));
  if (!listener.spare_) listener.spare_ = open_socket(AF_UNIX);
}

bool Listener::Stranger::proven() const {
  const Identity& us = listener_.identity_;
  return hello_.version == protocol_version &&
         static_cast<size_t>(hello_.purpose) < purpose_count &&
         hello_.proof == proof_of(us.secret, greeting_, hello_) && hello_.to == us.pe &&
         hello_.from >= 0 && hello_.from < us.pes && hello_.from != us.pe;
}

}  // namespace transom
