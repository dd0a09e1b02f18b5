// It counts checks and not time, so a PE that was itself stopped blames nobody for that.
#include "control/failure_detector.h"

#include "bootstrap/launcher.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

constexpr unsigned heartbeats_per_deadline = 4;
// A probe's kernel asks this often whether the other is there.
constexpr auto probe_interval = 1s;

}  // namespace

FailureDetector::FailureDetector(const HostMap& host_map, const Networks& networks,
                                 ProgressEngine& engine, ControlPlane& control, PeerTable& peers,
                                 ConnectionManager& connections, Membership& membership,
                                 const JobState& job, const Settings& settings)
    : host_map_(host_map),
      networks_(networks),
      engine_(engine),
      peers_(peers),
      connections_(connections),
      membership_(membership),
      job_(job),
      peer_timeout_(std::chrono::seconds(settings.peer_timeout)),
      check_interval_(std::min<Clock::duration>(peer_timeout_ / 8, 1s)) {
  // Whatever arrives shows life, so the answer is a ping that asks for none. After our goodbye the
  // peer may close at any time.
  control.handle(ControlKind::ping, [this](ControlRequest& request) {
    if (request.subject() == 0) {
      request.reply(Verdict::yes);
    } else if (!job_.has_said_goodbye()) {
      ControlPlane::tell(request.peer(), ControlKind::ping);
    }
  });
}

void FailureDetector::start() {
  std::unique_lock lock(engine_);
  // A launcher that is killed cannot end its PEs.
  launcher_ = open_parent_launcher();
  if (launcher_) {
    launcher_watch_.emplace(engine_.poller(), launcher_.get(), static_cast<Watcher&>(*this));
  }
  if (host_map_.hosts() > 1) {
    host_timer_.emplace(engine_.poller(), [this] { check_hosts(); }).set_interval(check_interval_);
  }
  if (host_map_.pes() == 1) return;
  connections_.watch_nic_peers(false);
  Peer& next = peers_.find((host_map_.pe() + 1) % host_map_.pes());
  lock.unlock();
  wait_until(
      engine_,
      [&] {
        const std::lock_guard polling(engine_);
        return connections_.connect(next) || next.health().failed();
      },
      [&] { return concat(next.name(), " to take a connection; it may be stopped"); });
  next.health().check();
}

void FailureDetector::ready(bool /*writable*/) {
  launcher_watch_.reset();
  peers_.report(concat("the launcher of ", host_map_.name_of(host_map_.pe()), " has ended"));
}

void FailureDetector::check_hosts() {
  for (auto& [pe, peer] : peers_.used()) {
    const auto is_stuck = [this](const TcpStatus& status) {
      return (status.unanswered || status.backing_off) && status.silence > check_interval_;
    };
    TcpStatus status = tcp_status(peer.socket());
    for (const int socket : peer.private_sockets) {
      const TcpStatus other = tcp_status(socket);
      if (is_stuck(other) && (!is_stuck(status) || other.silence > status.silence)) status = other;
    }
    if (is_stuck(status) && !peer.health().failed()) {
      check(peer, status, suspects_[pe]);
    } else {
      suspects_.erase(pe);
    }
  }
}

void FailureDetector::check(Peer& peer, const TcpStatus& status, Suspect& suspect) {
  const auto timed_out = [&](unsigned checks) {
    return (checks - 1) * check_interval_ > peer_timeout_;
  };
  ++suspect.checks;
  if (host_answers(peer, suspect.probe)) {
    suspect.silent_checks = 0;
    if (timed_out(suspect.checks) && status.retransmits > suspect.retransmits_while_silent + 2) {
      peers_.lose(peer,
                  concat("its host answers, but has taken no data for ", Seconds{status.silence},
                         "; give the hosts and the switches between them the same MTU"),
                  Fault::remote);
    }
    return;
  }
  suspect.retransmits_while_silent = status.retransmits;
  if (!timed_out(++suspect.silent_checks)) return;
  silent_hosts_.insert(host_map_.host_of(peer.pe()));
  peers_.give_up_on(peer,
                    concat("lost ", peer.name(), ": its host has been silent for ",
                           Seconds{suspect.silent_checks * check_interval_},
                           "; check the host and its link, or raise TRANSOM_PEER_TIMEOUT"),
                    networks_.fault_of_silence(peer));
}

// A probe that is connected stays, since a stopped PE's backlog would fill with new ones. Any other
// is replaced, so that each check is a fresh try.
bool FailureDetector::host_answers(const Peer& peer, Descriptor& probe) const {
  const TcpStatus status = tcp_status(probe.get());
  if (status.established && status.silence < probe_interval + 500ms) return true;
  const bool answered = probe && was_closed_by_peer(probe);
  const std::vector<SocketAddress> addresses = networks_.addresses(peer.pe(), true);
  if (addresses.empty()) return false;
  const auto in_use = std::ranges::find(addresses, peer_address(peer.socket()),
                                        [](const auto& one) { return ip_address_of(*one.get()); });
  probe = start_probe(in_use != addresses.end() ? *in_use : addresses.front(), probe_interval);
  // A PE that has no descriptor left cannot tell.
  return answered || (!probe && (errno == EMFILE || errno == ENFILE));
}

void FailureDetector::set_deadline(Clock::duration deadline) {
  if (std::exchange(deadline_, deadline) == deadline) return;
  for (auto& [pe, heartbeat] : heartbeats_) heartbeat.missed = 0;
  if (!heartbeat_timer_) heartbeat_timer_.emplace(engine_.poller(), [this] { check_heartbeats(); });
  heartbeat_timer_->set_interval(deadline / heartbeats_per_deadline);
}

void FailureDetector::check_heartbeats() {
  for (auto& [pe, peer] : peers_.used()) {
    const bool reached = peer.socket_stream() != nullptr || connections_.calling(peer);
    if (!reached || peer.health().failed() || peer.said_goodbye) continue;
    const auto [known, first_check] = heartbeats_.try_emplace(pe);
    Heartbeat& heartbeat = known->second;
    heartbeat.missed = is_alive(peer, heartbeat) || first_check ? 0 : heartbeat.missed + 1;
    if (heartbeat.missed < heartbeats_per_deadline) continue;
    const std::string cause =
        concat("lost ", peer.name(), ": it did not answer PE ", host_map_.pe(),
               " within the deadline of ", Seconds{deadline_});
    if (networks_.fault_of_silence(peer) == Fault::local) {
      peers_.give_up_on(peer, cause + ", and this host's link is down", Fault::local);
    } else {
      membership_.evict(peer, cause);
    }
  }
}

bool FailureDetector::is_alive(Peer& peer, Heartbeat& heartbeat) {
  const MessageStream* stream = peer.socket_stream();
  if (stream == nullptr) return false;
  const bool heard = std::exchange(heartbeat.heard, stream->heard()) != stream->heard();
  // A ping may wait behind much data. The peer lives while that drains.
  const bool drains = heartbeat.sent < heartbeat.ping_end && heartbeat.sent < stream->sent();
  if ((heard || !heartbeat.ping_end) && !job_.has_said_goodbye()) {
    ControlPlane::tell(peer, ControlKind::ping, 1);
    heartbeat.ping_end = stream->end();
  }
  heartbeat.sent = stream->sent();
  return heard || drains;
}

}  // namespace transom
