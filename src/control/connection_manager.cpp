#include "control/connection_manager.h"

namespace transom {

using namespace std::chrono_literals;

ConnectionManager::ConnectionManager(JobInfo& job_info, Networks& networks, Routes& routes,
                                     ProgressEngine& engine, ControlPlane& control,
                                     PeerTable& peers, const JobState& job,
                                     const Settings& settings, Owner owner)
    : pe_(job_info.host_map.pe()),
      networks_(networks),
      routes_(routes),
      engine_(engine),
      control_(control),
      peers_(peers),
      job_(job),
      allows_tcp_(settings.transports.tcp),
      owner_(std::move(owner)),
      tunnels_(job_info.host_map, routes, engine, peers, job,
               [this](Peer& peer) { return link_to(peer); }),
      nic_links_(networks, routes, engine, control, peers,
                 {.flush_words = owner_.flush_words,
                  .call_has_begun = [this] { advance_soon(); },
                  .accepted =
                      [this](Peer& peer) {
                        if (watches_nic_peers_) connect_soon(peer);
                      }}) {
  const Listener::Identity identity{pe_, job_info.host_map.pes(), job_info.secret};
  std::array sockets{std::move(job_info.unix_socket), networks.take_tcp_socket()};
  for (Descriptor& socket : sockets) {
    if (!socket) continue;
    listeners_.emplace_back(
        engine.poller(), std::move(socket), identity, networks.own_addresses(),
        [&control](IncomingConnection incoming) { control.receive(std::move(incoming)); });
  }
  control.handle(ControlKind::socket, [this](ControlRequest& request) { accept_socket(request); });
  control.handle(ControlKind::private_socket,
                 [this](ControlRequest& request) { accept_private_socket(request); });
}

void ConnectionManager::watch_nic_peers(bool watch) {
  watches_nic_peers_ = watch;
  for (auto& [pe, peer] : peers_.used()) {
    if (watch && nic_links_.has_begun(peer)) connect_soon(peer);
  }
}

bool ConnectionManager::connect(Peer& peer) {
  const auto settled = [&] { return peer.socket_stream() != nullptr || peer.health().failed(); };
  if (!settled()) {
    Call& call = calls_[peer.pe()];
    try {
      advance(peer, call);
      if (!settled()) advance_soon();
    } catch (const Error& error) {
      // Without a dialer, the call had succeeded and taking it in failed.
      peers_.give_up_calling(peer, error.what(), !call.dialer || call.dialer->lacks_socket());
    }
  }
  if (settled()) calls_.erase(peer.pe());
  return peer.socket_stream() != nullptr;
}

void ConnectionManager::connect_soon(Peer& peer) {
  if (peer.socket_stream() != nullptr || peer.health().failed()) return;
  calls_.try_emplace(peer.pe());
  advance_soon();
}

// When two PEs call each other at once, the lower one's call stands and the other is refused.
void ConnectionManager::advance(Peer& peer, Call& call) {
  const auto now = Clock::now();
  peers_.mention_if_overdue(peer, call.time);
  if (!call.dialer) {
    if (now < call.retry) return;
    call.dialer = control_.dial_patiently(peer.pe(), ControlKind::socket);
  }
  std::optional<Answer> answer = call.dialer->step();
  if (!answer) return;
  call.dialer.reset();
  call.retry = now + 1s;
  if (answer->verdict == Verdict::yes) adopt(peer, std::move(answer->socket));
  if (answer->verdict == Verdict::never) peers_.evicted_by(peer, "it refuses a connection");
}

void ConnectionManager::advance_soon() {
  if (!timer_) timer_.emplace(engine_.poller(), [this] { advance_all(); });
  timer_->set_interval(2ms);
}

void ConnectionManager::advance_all() {
  std::vector<int> pes;
  pes.reserve(calls_.size());
  for (const auto& [pe, call] : calls_) pes.push_back(pe);
  for (const int pe : pes) connect(peers_.find(pe));
  for (auto next = eviction_checks_.begin(); next != eviction_checks_.end();) {
    next =
        advance_check(next->first, next->second) ? eviction_checks_.erase(next) : std::next(next);
  }
  const bool calls_nics = nic_links_.advance_calls();
  if (timer_ && !calls_nics && calls_.empty() && eviction_checks_.empty()) timer_->set_interval({});
}

void ConnectionManager::check_for_eviction_by(Peer& peer) {
  eviction_checks_.try_emplace(peer.pe(), control_.dial(peer.pe(), ControlKind::socket, 2s));
  advance_soon();
}

// Returns whether it is over.
bool ConnectionManager::advance_check(int pe, Dialer& check) {
  try {
    const std::optional<Answer> answer = check.step();
    if (answer && answer->verdict == Verdict::never) {
      peers_.evicted_by(peers_.find(pe), "it refuses a connection");
    }
    return answer.has_value();
  } catch (const Error&) {
    return true;  // it is dead indeed
  }
}

void ConnectionManager::accept_socket(ControlRequest& request) {
  // This PE may have failed earlier in the same poll. Its refusal would fail a healthy caller too.
  if (peers_.broken()) return;
  Peer& peer = peers_.find(request.pe());
  if (peer.failing) {
    request.reply(Verdict::never);
  } else if (peer.socket_stream() != nullptr || peer.health().failed() ||
             (calling(peer) && pe_ < peer.pe())) {
    request.reply(Verdict::no);
  } else if (Descriptor socket = request.reply(Verdict::yes)) {
    adopt(peer, std::move(socket));
  }
}

void ConnectionManager::accept_private_socket(ControlRequest& request) {
  Peer& peer = peers_.find(request.pe());
  std::erase_if(private_callers_,
                [this](int pe) { return !peers_.find(pe).drop_closed_private_sockets(); });
  Quota::Share share =
      (request.subject() != 0 ? routes_.incoming() : routes_.incoming_of_threads()).take();
  if (peer.health().failed() || !share) {
    request.reply(Verdict::no);
  } else if (Descriptor socket = request.reply(Verdict::yes)) {
    engine_.start_polling();
    private_callers_.insert(peer.pe());
    peer.adopt_private_socket(networks_.socket_worker(), std::move(socket), std::move(share));
  }
}

void ConnectionManager::adopt(Peer& peer, Descriptor socket) {
  peer.adopt_socket(networks_.socket_worker(), std::move(socket),
                    networks_.carrier(peer.pe()) != Carrier::verbs);
  peer.is_watched = !job_.has_said_goodbye();
  owner_.has_socket(peer);
}

std::optional<std::string> ConnectionManager::ask(Peer& peer,
                                                  std::shared_ptr<const ControlReply>& reply,
                                                  ControlKind kind, uint64_t subject,
                                                  std::string_view payload) {
  engine_.start_polling();
  if (!routes_.is_linked(peer.pe())) {
    tunnels_.stream_to(peer);
  } else if (peer.pe() != pe_ && !connect_control(peer)) {
    return std::nullopt;
  }
  if (!reply) reply = control_.ask(peer, kind, subject, payload);
  if (!reply->arrived) return std::nullopt;
  const std::shared_ptr<const ControlReply> answer = std::exchange(reply, nullptr);
  if (answer->verdict != Verdict::yes) fail_refused(peer, answer->payload);
  return answer->payload;
}

MessageStream* ConnectionManager::data_stream(Peer& peer) {
  if (!routes_.is_linked(peer.pe())) return &tunnels_.stream_to(peer);
  // The messages of collectives must not overtake those that took a tunnel while this PE relayed.
  return tunnels_.is_drained(peer.pe()) ? link_to(peer) : nullptr;
}

// Returns whether there is a link. A socket serves where the NICs cannot, even if it may carry no
// data.
bool ConnectionManager::connect_control(Peer& peer) {
  if (peer.socket_stream() != nullptr || calling(peer) || watches_nic_peers_) return connect(peer);
  try {
    return link_to(peer) != nullptr;
  } catch (const Error&) {
    return connect(peer);
  }
}

MessageStream* ConnectionManager::link_to(Peer& peer) {
  engine_.start_polling();
  if (networks_.carrier(peer.pe()) == Carrier::verbs && !without_queue_pair_.contains(peer.pe())) {
    if (watches_nic_peers_ && !connect(peer) && !peer.nic_is_ready()) {
      peer.health().check();
      return nullptr;
    }
    try {
      return nic_links_.stream_to(peer);
    } catch (const Error& error) {
      if (!allows_tcp_ || peer.health().failed()) throw;
      without_queue_pair_.insert(peer.pe());
      owner_.falls_back_to_tcp(error.what());
    }
  }
  if (!connect(peer)) return nullptr;
  peer.socket_stream()->connection().carries_data = true;
  return peer.socket_stream();
}

bool ConnectionManager::drop_silent_callers() {
  bool waiting = false;
  for (Listener& listener : listeners_) waiting |= listener.drop_silent();
  return waiting;
}

}  // namespace transom
