#include "control/peer_table.h"

#include <poll.h>

#include "base/log.h"
#include "control/networks.h"

namespace transom {

PeerTable::PeerTable(const HostMap& host_map, Networks& networks, ProgressEngine& engine,
                     ControlPlane& control, JobState& job, const StreamResources& streams,
                     Listeners listeners)
    : host_map_(host_map),
      networks_(networks),
      engine_(engine),
      control_(control),
      job_(job),
      streams_(streams),
      listeners_(std::move(listeners)),
      socket_worker_(networks.socket_worker()),
      nic_worker_(networks.nic_worker()),
      rendezvous_(networks.release_rendezvous()) {
  control.handle(ControlKind::evicted, [this](ControlRequest& request) {
    evicted_by(request.peer(), request.payload());
  });
  control.handle(ControlKind::leaving_early, [this](ControlRequest& request) {
    lose(request.peer(), request.payload(), Fault::remote);
  });
  control.handle(ControlKind::goodbye, [this](ControlRequest& request) {
    request.peer().said_goodbye = true;
    ++goodbyes_;
  });
}

Peer& PeerTable::find(int pe) {
  const auto known = peers_.find(pe);
  if (known != peers_.end()) return known->second;
  Peer& peer = peers_.try_emplace(pe, *this, streams_, pe, host_map_.name_of(pe)).first->second;
  if (broken()) evict(peer, own_health_.cause());
  return peer;
}

void PeerTable::open_gpu_staging(Gpu& gpu) {
  if (gpu_staging_) return;
  auto staging = std::make_unique<GpuStaging>(
      gpu, rendezvous_ ? rendezvous_->target.staging() : std::span<std::byte>{}, engine_);
  const std::lock_guard lock(engine_);
  gpu_staging_ = std::move(staging);
}

void PeerTable::drain_copier() {
  if (gpu_staging_) gpu_staging_->drain();
}

void PeerTable::evict(Peer& peer, const std::string& cause) noexcept {
  close(peer, cause, ControlKind::evicted);
}

void PeerTable::close(Peer& peer, const std::string& cause, ControlKind last_message) noexcept {
  if (std::exchange(peer.failing, true)) return;
  pollfd socket{peer.socket(), POLLRDHUP, 0};
  peer.hung_up = ::poll(&socket, 1, 0) == 1;
  // Without this message, the peer could only say that we closed the connection.
  if (!has_left(peer)) ControlPlane::tell(peer, last_message, 0, cause);
  peer.close(cause);
  stop_serving(peer);
  if (!has_left(peer) && !broken()) tell_listener(listeners_.peer_failed, peer);
}

void PeerTable::stop_serving(Peer& peer) noexcept {
  if (gpu_staging_) gpu_staging_->cancel(peer.pe());
  engine_.request_poll();  // its fragments have to be wound up
}

void PeerTable::tell_listener(const std::function<void(Peer&)>& listener, Peer& peer) noexcept {
  try {
    listener(peer);
  } catch (const std::exception& error) {
    report(error.what());
  }
}

void PeerTable::lose(Peer& peer, const std::string& cause, Fault fault) noexcept {
  give_up_on(peer,
             fault == Fault::local
                 ? concat("a transfer with ", peer.name(), " failed here: ", cause)
                 : concat("lost ", peer.name(), ": ", cause),
             fault);
}

void PeerTable::give_up_on(Peer& peer, const std::string& whole_cause, Fault fault) noexcept {
  if (peer.failing) return;
  if (fault == Fault::local && outlives_peers_) return fail_this_pe(whole_cause);
  if (fault == Fault::either && outlives_peers_ && !job_.has_said_goodbye()) {
    if (peer.health().failed()) return;
    peer.close_all_but_socket(whole_cause);
    stop_serving(peer);
    return tell_listener(listeners_.peer_suspected, peer);
  }
  // A peer that had left would have said goodbye first, and may be waiting for what was lost.
  peer.is_watched |= fault != Fault::remote;
  evict(peer, whole_cause);
  if (!has_left(peer)) report_loss(whole_cause);
}

void PeerTable::give_up_calling(Peer& peer, const std::string& why, bool lacks_socket) noexcept {
  give_up_on(peer,
             concat("cannot connect to ", peer.name(), " (", why, "); ",
                    lacks_socket ? "check this PE's ulimit -n"
                                 : "if it is alive, check firewalls, "
                                   "TRANSOM_TCP_INTERFACES and TRANSOM_TCP_PORTS"),
             lacks_socket && !has_left(peer) ? Fault::local : networks_.fault_of_silence(peer));
}

// A host that is silent has failed the call by then.
void PeerTable::mention_if_overdue(const Peer& peer, CallTime& time) const {
  const std::chrono::seconds timeout = control_.peer_timeout();
  if (Clock::now() - time.since > timeout + std::chrono::seconds(2) &&
      !std::exchange(time.was_mentioned, true)) {
    log_line(host_map_.pe(), concat(peer.name(), " has not answered a connection for ",
                                    Seconds{timeout}, "; it may be stopped, so this PE waits on"));
  }
}

void PeerTable::evicted_by(Peer& peer, const std::string& why) noexcept {
  if (!outlives_peers_ || job_.has_said_goodbye()) {
    return lose(peer, concat("it has given this PE up (", why, ")"), Fault::remote);
  }
  fail_this_pe(
      concat(peer.name(), " has cut this PE off, and the job goes on without it (", why, ")"));
}

void PeerTable::report(const std::string& cause) noexcept {
  if (!job_.apply(JobEvent::detect_failure)) return;
  reported_ = cause;
  engine_.defer([this, cause] { listeners_.job_failed(cause); });
}

void PeerTable::report_loss(const std::string& cause) noexcept {
  if (!outlives_peers_) report(cause);
}

// Something that all peers depend on has failed.
void PeerTable::fail_this_pe(const std::string& cause) noexcept {
  if (broken()) return;
  own_health_.set_failed(cause);
  report(cause);
  for (auto& [pe, peer] : peers_) {
    if (MessageStream* stream = peer.nic_stream()) {
      stream->connection().close(Connection::Closing::at_once);
    }
    close(peer, cause, ControlKind::leaving_early);
  }
  // It may be the rendezvous that has found the fault, so that is wound up afterwards.
  engine_.defer([this] {
    std::unique_lock lock(engine_);
    listeners_.this_pe_failed();
    while (rendezvous_ && (rendezvous_->advance() || !rendezvous_->is_idle())) {
      lock.unlock();
      std::this_thread::sleep_for(ProgressEngine::tick);  // other threads revoke keys, and copy
      lock.lock();
    }
  });
  engine_.retire();
}

void PeerTable::leave() {
  {
    const std::lock_guard lock(engine_);
    job_.apply(JobEvent::say_goodbye);
    engine_.start_polling();
  }
  const auto late = Clock::now() + std::chrono::seconds(1);
  std::vector<int> staying;
  wait_until(
      engine_, [&] { return exchange_goodbyes(Clock::now() > late, staying); },
      [&] { return concat(Pes{staying}, " to finish too"); });
  finish();
}

void PeerTable::finish() {
  const std::lock_guard lock(engine_);
  job_.apply(JobEvent::finish);
  if (reported_) throw Interrupted(*reported_);
}

// Lists the PEs that this one must stay for, and returns true if there are none. A peer that leaves
// may take its NIC's last acknowledgement with it, or its goodbye, and the NIC would need a minute
// to say so.
bool PeerTable::exchange_goodbyes(bool is_late, std::vector<int>& staying) {
  staying.clear();
  const std::lock_guard lock(engine_);
  for (auto& [pe, peer] : peers_) {
    const MessageStream* link = peer.link();
    if ((link == nullptr && peer.nic_stream() == nullptr) || peer.health().failed()) continue;
    if (link != nullptr && !std::exchange(peer.was_told_goodbye, true)) {
      ControlPlane::tell(peer, ControlKind::goodbye);
    }
    if (link != nullptr && peer.said_goodbye && link->sent() == link->end() &&
        link->connection().has_delivered()) {
      continue;
    }
    staying.push_back(pe);
    if (is_late) listeners_.peer_is_late(peer);
  }
  return staying.empty();
}

bool PeerTable::poll(bool thorough) noexcept {
  if (broken()) return false;
  try {
    // With more PEs than cores, a poll is too rare to leave anything for the next.
    const PollMode mode =
        thorough || engine_.oversubscribed() ? PollMode::thorough : PollMode::quick;
    bool moved = socket_worker_.poll(mode);
    if (nic_worker_ != nullptr && !broken()) {
      moved |= nic_worker_->poll(mode);
      moved |= rendezvous_->advance();
    }
    return moved;
  } catch (const std::exception& error) {
    fail_this_pe(error.what());
    return true;
  }
}

std::optional<Clock::duration> PeerTable::prepare_to_sleep() noexcept {
  try {
    if (nic_worker_ != nullptr && !broken()) nic_worker_->poll(PollMode::arm);
  } catch (const Error& error) {
    fail_this_pe(error.what());
  }
  const bool wants_call = listeners_.going_to_sleep();
  if (rendezvous_ && rendezvous_->has_waiting()) return StagingPool::patience;
  if (wants_call) return std::chrono::seconds(1);
  return std::nullopt;
}

}  // namespace transom
