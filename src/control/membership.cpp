#include "control/membership.h"

#include "control/link_trial.h"

namespace transom {

using namespace std::chrono_literals;

// A PE that has been evicted sees its connections close, and would take the healthy PEs for failed.
// So a failure is announced only after this time, by which such a PE has learnt of its eviction.
constexpr auto announcement_delay = 250ms;

Membership::Membership(const HostMap& host_map, Routes& routes, ProgressEngine& engine,
                       ControlPlane& control, PeerTable& peers, ConnectionManager& connections,
                       LinkTrial& trial, const JobState& job)
    : host_map_(host_map),
      routes_(routes),
      engine_(engine),
      peers_(peers),
      connections_(connections),
      trial_(trial),
      job_(job) {
  control.handle(ControlKind::finalize_token, [this](ControlRequest&) { has_token_ = true; });
  control.handle(ControlKind::pe_failed, [this](ControlRequest& request) {
    const auto pe = static_cast<int>(request.subject());
    if (request.subject() >= static_cast<uint64_t>(host_map_.pes()) || pe == host_map_.pe()) {
      fail("it tells of the failure of PE ", request.subject(), ", which cannot be");
    }
    peers_.report_loss(request.payload());
    evict(peers_.find(pe), request.payload());
  });
}

Membership::~Membership() = default;

void Membership::opt_in() {
  // The death of one PE must not cut the way between two others.
  routes_.stop_relaying();
  wait_until(
      engine_,
      [&] {
        const std::lock_guard lock(engine_);
        return active() || connections_.tunnels().are_drained();
      },
      [] { return std::string("relayed messages to arrive; a PE may be stopped"); });
  const std::lock_guard lock(engine_);
  if (active()) return;
  failed_ = std::vector<std::atomic<bool>>(host_map_.pes());
  timer_ = std::make_unique<Timer>(engine_.poller(), [this] { announce_due(); });
  peers_.outlive_peers();
  connections_.watch_nic_peers(true);
  trial_.prepare();
  active_.store(true, std::memory_order_release);
}

std::vector<int> Membership::failed_pes() const {
  std::vector<int> pes;
  if (!any_failed()) return pes;
  const std::lock_guard lock(engine_);
  for (const auto& [pe, peer] : peers_.used()) {
    if (failed_[pe]) pes.push_back(pe);
  }
  return pes;
}

Peer& Membership::peer(int pe) const {
  const std::lock_guard lock(engine_);
  return peers_.find(pe);
}

void Membership::throw_cause(int pe) const { fail(peer(pe).health().cause()); }

void Membership::cut_off(int pe) {
  {
    const std::lock_guard lock(engine_);
    evict(peers_.find(pe), concat(host_map_.name_of(pe), " was cut off by PE ", host_map_.pe()));
  }
  await_revocation(pe);
}

bool Membership::await_revocation(int pe) {
  const Peer& failed = peer(pe);
  if (!failed.health().failed()) return false;
  wait_until(
      engine_,
      [&] {
        const std::lock_guard lock(engine_);
        // If the fault was this PE's own, the wait ends with the report of that.
        return failed.failing && !peers_.broken() && !peers_.serves(failed);
      },
      [&] { return concat("the NIC to revoke the keys of ", failed.name()); });
  return true;
}

void Membership::evict(Peer& peer, const std::string& cause) {
  peers_.evict(peer, cause);
  announce(peer.pe());
}

void Membership::mark_failed(const Peer& peer) {
  failed_[peer.pe()] = true;
  any_failed_.store(true, std::memory_order_release);
}

void Membership::on_peer_failed(Peer& peer) {
  if (!active()) return;
  announcements_[peer.pe()] = Clock::now() + announcement_delay;
  mark_failed(peer);
  timer_->set_interval(announcement_delay / 5);
  if (job_.has_said_goodbye()) return;
  // Its `evicted` message may be lost behind unsent data, or unread if a send of ours met the
  // closed socket first.
  if (peer.hung_up) connections_.check_for_eviction_by(peer);
  if (successor() != host_map_.pe()) connections_.connect_soon(peers_.find(successor()));
}

void Membership::announce_due() {
  for (const auto& [pe, due] : announcements_) {
    if (due && *due <= Clock::now()) announce(pe);
  }
  const auto is_due = [](const auto& entry) { return entry.second.has_value(); };
  if (std::ranges::none_of(announcements_, is_due)) timer_->set_interval({});
}

void Membership::announce(int pe) {
  const auto entry = announcements_.find(pe);
  if (entry == announcements_.end() || !std::exchange(entry->second, std::nullopt)) return;
  for (auto& [other, peer] : peers_.used()) tell(peer, pe);
}

void Membership::tell(Peer& peer, int failed_pe) {
  ControlPlane::tell(peer, ControlKind::pe_failed, static_cast<uint64_t>(failed_pe),
                     peers_.find(failed_pe).health().cause());
}

// The failed PEs may have been its only way to hear of them.
void Membership::on_connected(Peer& peer) {
  for (const auto& [pe, due] : announcements_) {
    if (!due) tell(peer, pe);
  }
}

int Membership::successor() const {
  int pe = host_map_.pe();
  do {
    pe = (pe + 1) % host_map_.pes();
  } while (pe != host_map_.pe() && failed_[pe]);
  return pe;
}

// The first living PE starts a token, and each passes it on once it is here. The last one's goodbye
// then releases its peers, and theirs the rest.
void Membership::finalize_among_survivors() {
  wait_until(
      engine_,
      [&] {
        const std::lock_guard lock(engine_);
        return peers_.heard_goodbye() || pass_token();
      },
      [] { return std::string("the other PEs that live to call it too"); });
}

// Returns whether the token has gone round. It goes again to whoever follows a PE that fails.
bool Membership::pass_token() {
  // A suspect may yet turn out to be healthy.
  for (const auto& [pe, peer] : peers_.used()) {
    if (peer.health().failed() && !peer.failing) return false;
  }
  int first = 0;
  while (first < host_map_.pe() && failed_[first]) ++first;
  if (!has_token_ && first != host_map_.pe()) return false;
  if (successor() <= host_map_.pe()) return true;
  Peer& next = peers_.find(successor());
  if (next.socket_stream() != nullptr && std::exchange(token_passed_to_, next.pe()) != next.pe()) {
    ControlPlane::tell(next, ControlKind::finalize_token);
  }
  return false;
}

bool Membership::released() const {
  const std::lock_guard lock(engine_);
  return peers_.heard_goodbye();
}

}  // namespace transom
