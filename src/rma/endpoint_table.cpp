#include "rma/endpoint_table.h"

#include <algorithm>

#include "control/networks.h"

namespace transom {

using namespace std::chrono_literals;

Endpoint* EndpointTable::find_relay(int pe) const {
  if (host_map_.on_this_host(pe)) return nullptr;
  Endpoint* relay = find(services_.routes.relay_of(pe));
  return relay != nullptr && relay != find(pe) && relay->has_relayed() ? relay : nullptr;
}

Endpoint& EndpointTable::in_use(int pe) {
  Endpoint* relay = find(pe) == nullptr ? find_relay(pe) : nullptr;
  return relay != nullptr && (has_relays_ || !relay->is_settled()) ? *relay : own(pe);
}

Endpoint& EndpointTable::make(int pe) {
  endpoints_.resize(host_map_.pes());
  Endpoint* relay = find_relay(pe);
  if (relay != nullptr && relay->is_settled()) relay = nullptr;
  // A relay need not be in the context's team.
  const int rank = allows_appends() ? rank_of_(pe) : -1;
  if (rank >= 0 && !relayed_batches_.empty()) relayed_batches_[rank] = {};
  const std::lock_guard lock(services_.engine);
  endpoints_[pe] =
      std::make_unique<Endpoint>(services_, worker_, services_.peers.find(pe),
                                 rank >= 0 ? &open_batches_[rank] : nullptr, relay, host_map_);
  return *endpoints_[pe];
}

Endpoint& EndpointTable::choose_in_large_job(int pe, std::span<RemoteOperation> operations,
                                             bool in_stream) {
  notice_end_of_relays();
  if (host_map_.on_this_host(pe)) return own(pe);
  const Routes& routes = services_.routes;
  bool is_relayed = !routes.is_linked(pe);
  for (RemoteOperation& operation : operations) {
    // GPU memory is sent in place only on a connection that was there a moment ago.
    operation.needs_nic =
        (operation.local_on_gpu && (find(pe) == nullptr || !find(pe)->is_connected())) ||
        (operation.kind == RemoteOperation::Kind::atomic &&
         services_.networks.nic_may_execute(operation.remote, operation.atomic));
    is_relayed &= can_relay(routes, operation) && !operation.needs_nic;
  }
  if (earns_direct(pe, operations.front(), in_stream) && make_direct(pe)) demand_[pe] = 0;
  const int relay = routes.relay_of(pe);
  if (!is_relayed || relay == pe || find(pe) != nullptr) return own(pe);
  for (RemoteOperation& operation : operations) {
    operation.remote = relayed::address(operation.remote, routes.bias_of(pe));
  }
  return own(relay);
}

void EndpointTable::notice_end_of_relays() {
  if (has_relays_ && !(has_relays_ = services_.routes.relays())) {
    std::ranges::fill(relayed_batches_, RelayedBatch{});
  }
}

// A connection takes about as long to make as 255 lone operations, or as a megabyte to move. So a
// PE earns one with that much of what it would speed up, and a change never costs more than it
// follows.
bool EndpointTable::earns_direct(int pe, const RemoteOperation& operation, bool in_stream) {
  const bool gains = services_.networks.carrier(pe) == Carrier::verbs
                         ? operation.kind < RemoteOperation::Kind::atomic
                         : !services_.routes.is_linked(pe);
  if (!gains || (in_stream && operation.size <= small_payload)) return false;
  demand_.resize(host_map_.pes());
  const size_t demand = demand_[pe] + 1 + operation.size / (4 * KiB);
  demand_[pe] = std::min<size_t>(demand, UINT8_MAX);
  return demand >= UINT8_MAX;
}

// Returns false if it is worth trying again at the next operation.
bool EndpointTable::make_direct(int pe) {
  // A peer that is used no less than the others keeps its connection.
  constexpr auto idle_enough = 100ms;
  constexpr auto pause_after_refusal = 1s;
  Endpoint* candidate = find(pe);
  if (candidate != nullptr && candidate->keeps_connection()) return true;
  const auto now = Clock::now();
  std::erase_if(direct_peers_, [&](DirectPeer& peer) {
    Endpoint& endpoint = *peer.endpoint;
    if (std::exchange(peer.activity, endpoint.activity()) != endpoint.activity()) peer.used = now;
    return !endpoint.is_direct() ||
           (endpoint.was_refused() && now - peer.since > pause_after_refusal && release(endpoint));
  });
  if (find(pe) != nullptr && find(pe)->is_direct()) return true;
  Quota& quota = services_.routes.outgoing();
  if (quota.is_spent()) {
    const auto oldest = std::ranges::min_element(direct_peers_, {}, [&](const DirectPeer& peer) {
      return peer.endpoint->was_refused() ? now : peer.used;
    });
    if (oldest == direct_peers_.end() || oldest->endpoint->was_refused() ||
        now - oldest->used < idle_enough) {
      return true;
    }
    if (!release(*oldest->endpoint)) return false;
    direct_peers_.erase(oldest);
  }
  Quota::Share share = quota.take();
  if (!share) return true;
  Endpoint& endpoint = own(pe);
  endpoint.make_direct(std::move(share));
  direct_peers_.push_back({&endpoint, now, now, endpoint.activity()});
  return true;
}

// The endpoint may have ended afterwards, if this returns true.
bool EndpointTable::release(Endpoint& endpoint) {
  owner_.poll();
  if (!endpoint.release()) {
    owner_.list(endpoint);
    return false;
  }
  if (!endpoint.is_spare()) return true;
  const int pe = endpoint.peer().pe();
  owner_.unlist(endpoint);
  if (allows_appends() && rank_of_(pe) >= 0) relayed_batches_[rank_of_(pe)] = {};
  endpoints_[pe].reset();
  return true;
}

bool EndpointTable::release_all() {
  std::erase_if(direct_peers_, [this](const DirectPeer& peer) {
    return !peer.endpoint->is_direct() || release(*peer.endpoint);
  });
  return direct_peers_.empty();
}

OpenBatches EndpointTable::allow_appends(int ranks, std::function<int(int pe)> rank_of) {
  open_batches_.resize(ranks);
  if (has_relays_) relayed_batches_.resize(ranks);
  rank_of_ = std::move(rank_of);
  return {open_batches_, has_relays_ ? relayed_batches_.data() : nullptr};
}

bool EndpointTable::open_batch(Endpoint& endpoint, int pe) {
  notice_end_of_relays();
  if (!allows_appends() || !endpoint.open_batch()) return false;
  if (has_relays_ && !services_.routes.is_linked(pe)) {
    relayed_batches_[rank_of_(pe)] = {endpoint.relayed_open_batch(),
                                      static_cast<uint32_t>(services_.routes.bias_of(pe) >> 16),
                                      services_.routes.relay_maps(SegmentId::first_static)};
  }
  return true;
}

}  // namespace transom
