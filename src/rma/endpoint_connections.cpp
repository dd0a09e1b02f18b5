// Which connections an endpoint has, and how it keeps its order when they change.
#include "control/networks.h"
#include "rma/endpoint.h"

namespace transom {

bool Endpoint::passes_relay() {
  Endpoint& relay = *relay_flush_->endpoint;
  if (!relay.advance(*relay_flush_)) return false;
  if (const auto error = relay.error_of(*relay_flush_)) add_error(*error);
  relay_flush_.reset();
  return true;
}

// Direct connections.

void Endpoint::make_direct(Quota::Share share) {
  direct_ = Direct::counted;
  share_ = std::move(share);
  allow_rdma();
}

void Endpoint::allow_rdma() {
  if (has_rdma_) return;
  // Small operations follow the earlier messages until those have arrived.
  bypassed_rdma_ = has_rdma_ = services_.networks.carrier(peer_.pe()) == Carrier::verbs;
}

void Endpoint::note_refusal() {
  direct_ = Direct::refused;
  bypassed_rdma_ = has_rdma_ = false;
  share_.reset();
}

bool Endpoint::release() {
  close_batch();
  if (peer_.health().failed()) {
    if (!abandon()) return false;
  } else {
    if (!queue_.empty() || (relay_flush_ && !passes_relay()) || !complete_posted()) return false;
  }
  if (open_flushes_ != 0) return false;
  if (path_ == Path::direct_socket) leave_stream();
  if (worker_.sockets && !services_.routes.is_linked(peer_.pe()) &&
      !worker_.sockets->disconnect(peer_)) {
    return false;
  }
  if (worker_.worker && !worker_.worker->disconnect(peer_, share_)) return false;
  rdma_ = nullptr;
  bypassed_rdma_ = has_rdma_ = rdma_is_counted_ = false;
  direct_ = Direct::no;
  share_.reset();
  flushed_remotely_ = flushed_locally_ = has_error() ? flushed_remotely_ : started_;
  return true;
}

bool Endpoint::is_spare() const {
  const Routes& routes = services_.routes;
  return !routes.is_linked(peer_.pe()) && routes.relay_of(peer_.pe()) != peer_.pe() &&
         !needs_peer_ && !has_error() && !has_unsent();
}

// Workers and queue pairs are pinned, so a memlock limit can leave a context or a peer without.
std::optional<bool> Endpoint::connect_rdma() {
  if (rdma_ != nullptr || rdma_refused_) [[likely]] {
    return rdma_ != nullptr;
  }
  peer_.health().check();
  try {
    if (!worker_.worker) worker_.worker = services_.workers.take(worker_.user);
    rdma_is_counted_ |= direct_ == Direct::counted;
    rdma_ = worker_.worker->connect(peer_, rdma_is_counted_);
    return rdma_ != nullptr ? std::optional(true) : std::nullopt;
  } catch (const Error& error) {
    peer_.health().check();
    if (!std::exchange(rdma_is_counted_, false)) {
      rdma_refused_ = true;
      services_.tell_of_missing_queues(error.what());
      return false;
    }
    if (direct_ == Direct::uncounted) return std::nullopt;  // it needs one now, and asks again
    note_refusal();
    return false;
  }
}

// Streams.

// Returns whether stream_ is the one for that operation.
bool Endpoint::choose_stream(const RemoteOperation& operation) {
  const std::optional<Path> path = choose_path(operation);
  if (!path) return false;
  if (stream_ != nullptr && ((*path == path_ && !has_lost_relay()) || !leave_stream())) {
    return *path == path_;
  }
  if (has_error()) return false;
  if (*path == Path::link) return connect_link();
  if (*path == Path::direct_socket) {
    stream_ = worker_.sockets->connect(peer_, true).value_or(nullptr);
    owns_stream_ = true;
    path_ = *path;
    return true;
  }
  const ProgressEngine::Access access(services_.engine, std::try_to_lock);
  if (!access) return false;
  const Routes& routes = services_.routes;
  Peer& first = *path == Path::relay ? services_.peers.find(routes.relay_of(peer_.pe())) : peer_;
  first.health().check();
  if ((stream_ = services_.connections.data_stream(first)) == nullptr) return false;
  path_ = *path;
  auto* next_relay = relays_.data();
  if (path_ == Path::relay) *next_relay++ = &first;
  if (stream_ == first.tunnel_stream()) {
    *next_relay = &services_.peers.find(routes.middle_to(first.pe()));
  }
  return true;
}

// Returns nothing while a direct socket is being connected.
std::optional<Endpoint::Path> Endpoint::choose_path(const RemoteOperation& operation) {
  const Routes& routes = services_.routes;
  if (routes.is_linked(peer_.pe())) return Path::link;
  needs_peer_ |= !can_relay(routes, operation);
  if (direct_ == Direct::counted && !has_rdma_) {
    if (!worker_.sockets) worker_.sockets = services_.workers.take_sockets(true);
    const std::optional<MessageStream*> own =
        worker_.sockets ? worker_.sockets->connect(peer_, true) : nullptr;
    if (!own) return std::nullopt;
    if (*own != nullptr) return Path::direct_socket;
    note_refusal();
  }
  return needs_peer_ || routes.relay_of(peer_.pe()) == peer_.pe() ? Path::tunnel : Path::relay;
}

bool Endpoint::connect_link() {
  // The link comes first in any case, since it tells of the peer's failure.
  MessageStream* shared = nullptr;
  if (const ProgressEngine::Access access(services_.engine, std::try_to_lock); access) {
    shared = services_.connections.data_stream(peer_);
    stream_is_nic_ = shared != nullptr && shared == peer_.nic_stream();
  }
  if (shared == nullptr) return false;
  if (worker_.user == ContextUser::one_thread &&
      services_.networks.carrier(peer_.pe()) != Carrier::verbs) {
    if (!worker_.sockets) worker_.sockets = services_.workers.take_sockets(false);
    const std::optional<MessageStream*> own =
        worker_.sockets ? worker_.sockets->connect(peer_, false) : nullptr;
    if (!own) return false;
    owns_stream_ = (stream_ = *own) != nullptr;
  }
  if (!owns_stream_) stream_ = shared;
  path_ = Path::link;
  return true;
}

// Returns false until all its messages have been answered.
bool Endpoint::leave_stream() {
  if (!batch_.empty() || stream_->answered() < sender_.last) {
    const Peer* failed = peer_.health().failed() ? &peer_ : find_failed_relay();
    if (failed == nullptr) {
      if (!batch_.empty() || sender_.last > sender_.last_asked) batch_.ask_for_reply();
      send_batch();
      return false;
    }
    add_error(failed->health().cause());
    batch_.interrupt();
    batch_.mark_sent(batch_.unsent());
  }
  collect_refusals();
  stream_ = nullptr;
  owns_stream_ = stream_is_nic_ = false;
  path_ = Path::link;
  relays_ = {};
  sender_ = {};
  ++stream_changes_;
  return true;
}

const Peer* Endpoint::find_failed_relay() const {
  for (const Peer* relay : relays_) {
    if (relay != nullptr && relay->health().failed()) return relay;
  }
  return nullptr;
}

std::string Endpoint::describe() const {
  if (relay_flush_) return relay_flush_->endpoint->describe();
  const Routes& routes = services_.routes;
  const int pe = peer_.pe();
  const bool by_relay = path_ == Path::relay && !has_rdma_ && queue_.empty();
  return routes.describe_wait(by_relay ? routes.relay_of(pe) : pe, by_relay || has_relayed_);
}

}  // namespace transom
