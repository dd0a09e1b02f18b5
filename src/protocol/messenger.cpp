#include "protocol/messenger.h"

#include <algorithm>

namespace transom {

// Requests that follow a send this closely, with no wait between, are a stream. A send takes a few
// microseconds, so a stream spends most of its time gathering.
constexpr std::chrono::microseconds stream_gap{100};
constexpr size_t enough_to_send = 32 * KiB;

Messenger::Messenger(Engine& engine, Owner& owner, const SymmetricMemory& memory,
                     const Settings& settings, Counters& counters, Fabric* fabric,
                     std::unique_ptr<Rendezvous> rendezvous,
                     std::function<void(const std::string&)> on_failure)
    : engine_(engine),
      owner_(owner),
      memory_(memory),
      settings_(settings),
      counters_(counters),
      fabric_(fabric),
      on_failure_(std::move(on_failure)),
      sockets_{engine.poller(), counters, settings.peer_timeout},
      rendezvous_(std::move(rendezvous)) {}

Peer& Messenger::find_or_add(int pe, const std::string& name) {
  Peer& peer = peers_.try_emplace(pe, *this, pe, name).first->second;
  if (health_.failed()) peer.fail(health_.cause());
  return peer;
}

void Messenger::open_gpu_port(Gpu& gpu) {
  if (gpu_port_) return;
  gpu_port_ = std::make_unique<GpuPort>(
      gpu, rendezvous_ ? rendezvous_->target.staging() : std::span<std::byte>{});
}

bool Messenger::lends_to(const Peer& peer) const {
  return rendezvous_ && (rendezvous_->origin.serves(peer) || rendezvous_->target.serves(peer));
}

void Messenger::dispatch(Peer& peer, Link& link, Urgency urgency) {
  // It grows with every wait, also one whose answer the service thread took.
  const uint64_t waits = engine_.polls() + link.answered();
  const bool hold =
      urgency == Urgency::later || (urgency == Urgency::soon && peer.waits_at_last_send == waits &&
                                    Clock::now() - peer.last_send < stream_gap);
  if (hold && link.unsent() < enough_to_send) {
    if (std::exchange(peer.held, &link) == nullptr) holding_.push_back(&peer);
    engine_.remind();
    return;
  }
  link.flush();
  if (urgency == Urgency::soon) {
    peer.last_send = Clock::now();
    peer.waits_at_last_send = waits;
  }
}

void Messenger::send_held() {
  for (Peer* peer : holding_) std::exchange(peer->held, nullptr)->flush();
  holding_.clear();
}

void Messenger::leave() {
  {
    const std::lock_guard lock(engine_);
    leaving_ = true;
    engine_.start_polling();
    for (auto& [pe, peer] : peers_) peer.tell(Kind::goodbye);
  }
  wait_until(
      engine_, [&] { return staying().empty(); },
      [&] { return concat(Pes{staying()}, " to finish too"); });
  stop_reporting();
}

void Messenger::stop_reporting() {
  const std::lock_guard lock(engine_);
  departures_expected_ = true;
  if (reported_) throw Interrupted(*reported_);
}

std::vector<int> Messenger::staying() {
  std::vector<int> pes;
  const std::lock_guard lock(engine_);
  for (auto& [pe, peer] : peers_) {
    const Link* link = peer.control();
    if (link == nullptr || peer.health().failed()) continue;
    if (!peer.said_goodbye() || link->unsent() != 0) pes.push_back(pe);
  }
  return pes;
}

bool Messenger::poll(bool thorough) noexcept {
  if (health_.failed()) return false;
  try {
    send_held();
    bool moved = poll_sockets(thorough);
    if (fabric_ != nullptr && !broken()) {
      moved |= fabric_->poll();
      moved |= advance_rendezvous();
    }
    return moved;
  } catch (const std::exception& error) {
    break_down(error.what());
    return true;
  }
}

// Asking the poller first would add a system call to every message's way. So mostly we read the
// socket that spoke last; and where verbs carries the data, we seldom look at sockets at all.
bool Messenger::poll_sockets(bool thorough) {
  const unsigned period = data_sockets_ > 1 ? 2 : 32;
  if (thorough || ++turn_ % period == 0 || engine_.crowded()) return engine_.poller().poll();
  if (sockets_.latest != nullptr) return sockets_.latest->poll();
  return data_sockets_ > 0 && engine_.poller().poll();
}

bool Messenger::advance_rendezvous() {
  const bool moved = rendezvous_->target.advance();
  return rendezvous_->origin.advance() || moved;
}

std::optional<Clock::duration> Messenger::prepare_to_sleep() noexcept {
  try {
    if (fabric_ != nullptr && !health_.failed()) fabric_->arm();
  } catch (const Error& error) {
    break_down(error.what());
  }
  if (owner_.tidy()) return std::chrono::seconds(1);
  return std::nullopt;
}

void Messenger::report(const std::string& cause) noexcept {
  if (departures_expected_ || reported_) return;
  reported_ = cause;
  engine_.defer([this, cause] { on_failure_(cause); });
}

void Messenger::report_loss(const std::string& cause) noexcept {
  if (!outlives_peers_) report(cause);
}

void Messenger::take_blame(const std::string& cause) noexcept {
  if (outlives_peers_) break_down(cause);
}

void Messenger::dismissed_by(Peer& peer, const std::string& why) noexcept {
  if (!outlives_peers_ || leaving_) return peer.lost(concat("it has given this PE up (", why, ")"));
  break_down(
      concat(peer.name(), " has cut this PE off, and the job goes on without it (", why, ")"));
}

// Something that all peers depend on has failed.
void Messenger::break_down(const std::string& cause) noexcept {
  if (broken()) return;
  health_.set_failed(cause);
  report(cause);
  for (auto& [pe, peer] : peers_) {
    if (peer.conduit() != nullptr) peer.conduit()->abort();
    peer.fail(cause, Kind::farewell);
  }
  if (rendezvous_) advance_rendezvous();
  owner_.stop_listening();
  engine_.retire();
}

}  // namespace transom
