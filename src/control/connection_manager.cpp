#include "control/connection_manager.h"

#include "base/log.h"

namespace transom {

using namespace std::chrono_literals;

ConnectionManager::ConnectionManager(JobInfo& job_info, Networks& networks, Routes& routes,
                                     ProgressEngine& engine, ControlPlane& control,
                                     PeerTable& peers, const JobState& job,
                                     const Settings& settings,
                                     std::function<RemotePlace()> flush_words,
                                     std::function<void(Peer&)> on_connected)
    : pe_(job_info.host_map.pe()),
      networks_(networks),
      routes_(routes),
      engine_(engine),
      control_(control),
      peers_(peers),
      job_(job),
      timeout_(settings.peer_timeout),
      flush_words_(std::move(flush_words)),
      on_connected_(std::move(on_connected)),
      tunnels_(job_info.host_map, routes, engine, peers, job,
               [this](Peer& peer) { return link_to(peer); }) {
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
  control.handle(ControlKind::connect_messages,
                 [this](ControlRequest& request) { accept_nic_connection(request, false); });
  control.handle(ControlKind::connect_rdma,
                 [this](ControlRequest& request) { accept_nic_connection(request, true); });
  control.handle(ControlKind::disconnect_rdma, [this](ControlRequest& request) {
    close_passive_end(request.peer(), request.subject());
  });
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
      const bool own_fault = !call.dialer || call.dialer->lacks_socket();
      peers_.give_up_on(peer,
                        concat("cannot connect to ", peer.name(), " (", error.what(), "); ",
                               own_fault ? "check this PE's ulimit -n"
                                         : "if it is alive, check firewalls, "
                                           "TRANSOM_TCP_INTERFACES and TRANSOM_TCP_PORTS"),
                        own_fault ? Fault::local : networks_.fault_of_silence(peer));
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
  // A host that is silent has failed the call by then.
  if (now - call.since > timeout_ + 2s && !std::exchange(call.overdue, true)) {
    log_line(pe_, concat(peer.name(), " has not answered a connection for ", Seconds{timeout_},
                         "; it may be stopped, so this PE waits on"));
  }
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
  if (timer_ && calls_.empty() && eviction_checks_.empty()) timer_->set_interval({});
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
  Peer& peer = peers_.find(request.pe());
  if (peer.health().failed()) {
    request.reply(Verdict::never);
  } else if (peer.socket_stream() != nullptr || (calling(peer) && pe_ < peer.pe())) {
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
  if (job_.has_said_goodbye()) ControlPlane::tell(peer, ControlKind::goodbye);
  on_connected_(peer);
}

std::optional<std::string> ConnectionManager::ask(Peer& peer,
                                                  std::shared_ptr<const ControlReply>& reply,
                                                  ControlKind kind, uint64_t subject,
                                                  std::string_view payload) {
  engine_.start_polling();
  if (!routes_.is_linked(peer.pe())) {
    tunnels_.stream_to(peer);
  } else if (peer.pe() != pe_ && !connect(peer)) {
    return std::nullopt;
  }
  if (!reply) reply = control_.ask(peer, kind, subject, payload);
  if (!reply->arrived) return std::nullopt;
  const std::shared_ptr<const ControlReply> answer = std::exchange(reply, nullptr);
  if (answer->verdict != Verdict::yes) {
    fail("cannot connect to ", peer.name(), ", which says: ", answer->payload);
  }
  return answer->payload;
}

MessageStream* ConnectionManager::data_stream(Peer& peer) {
  if (!routes_.is_linked(peer.pe())) return &tunnels_.stream_to(peer);
  // The messages of collectives must not overtake those that took a tunnel while this PE relayed.
  return tunnels_.is_drained(peer.pe()) ? link_to(peer) : nullptr;
}

MessageStream* ConnectionManager::link_to(Peer& peer) {
  engine_.start_polling();
  if (networks_.carrier(peer.pe()) != Carrier::verbs) {
    return connect(peer) ? peer.socket_stream() : nullptr;
  }
  NicStream& state = nic_streams_[peer.pe()];
  using enum NicStream::Stage;
  if (state.stage == ready) return peer.nic_stream();
  peer.health().check();
  std::exchange(state.error, {}).rethrow();
  if (state.stage == unused) set_up(peer, state, std::nullopt);
  if (state.stage != asking) return nullptr;
  const ConnectionEnd ours{state.address.value_or(ConnectionAddress{}), networks_.rails(peer.pe())};
  if (const auto answer =
          ask(peer, state.reply, ControlKind::connect_messages, 0, payload_of(ours))) {
    set_up(peer, state, value_of<ConnectionEnd>(*answer).address);
  }
  return nullptr;
}

// Has the driver thread take the next step: make our half, or connect it to `theirs`.
void ConnectionManager::set_up(Peer& peer, NicStream& state,
                               std::optional<ConnectionAddress> theirs) {
  using enum NicStream::Stage;
  state.stage = with_driver;
  networks_.driver_thread().post([this, &peer, &state, theirs] {
    FirstError error;
    bool succeeded = false;
    error.attempt([&] {
      make_nic_stream(peer, state, theirs);
      succeeded = true;
    });
    const std::lock_guard lock(engine_);
    state.error = error;
    state.stage = !succeeded ? unused : theirs ? ready : asking;
  });
}

ConnectionAddress ConnectionManager::make_nic_stream(
    Peer& peer, NicStream& state, const std::optional<ConnectionAddress>& theirs) {
  if (!state.address) {
    state.made = peer.make_nic_stream(*networks_.nic_worker(), networks_.rails(peer.pe()));
    state.address = state.made->connection().address();
  }
  if (!theirs || !state.made) return *state.address;
  std::unique_ptr<MessageStream> stream = std::move(state.made);
  try {
    stream->connection().connect(*theirs, {});
  } catch (const Error& error) {
    // The peer may have connected to this half already, so no other can take its place.
    const std::lock_guard lock(engine_);
    peers_.lose(peer, error.what(), Fault::local);
    throw;
  }
  const std::lock_guard lock(engine_);
  peer.adopt_nic_stream(stream);
  return *state.address;
}

ConnectionAddress ConnectionManager::make_passive_end(Peer& peer, uint64_t number,
                                                      const ConnectionAddress& theirs) {
  Peer::PassiveEnd end;
  if ((number & counted_connection) != 0 && !(end.share = routes_.incoming().take())) {
    fail("it has all the direct connections that it may have");
  }
  end.connection = Peer::make_passive_end(*networks_.nic_worker(), networks_.rails(peer.pe()));
  end.connection->connect(theirs, {});
  const ConnectionAddress address = end.connection->address();
  const std::lock_guard lock(engine_);
  peer.adopt_passive_end(number, end);
  return address;
}

void ConnectionManager::close_passive_end(Peer& peer, uint64_t number) {
  if (networks_.nic_worker() == nullptr) return;
  networks_.driver_thread().post([this, &peer, number] {
    std::unique_lock lock(engine_);
    const Peer::PassiveEnd end = peer.release_passive_end(number);
    lock.unlock();
  });
}

void ConnectionManager::accept_nic_connection(ControlRequest& request, bool passive) {
  Peer& peer = request.peer();
  const auto theirs = value_of<ConnectionEnd>(request.payload());
  if (networks_.nic_worker() == nullptr || theirs.rails != networks_.rails(peer.pe())) {
    fail("it has no such RDMA rails");
  }
  engine_.start_polling();
  NicStream* state = passive ? nullptr : &nic_streams_[peer.pe()];
  const auto kept = std::make_shared<ControlRequest>(std::move(request));
  networks_.driver_thread().post([this, &peer, state, theirs, kept] {
    try {
      const ConnectionAddress ours = state != nullptr
                                         ? make_nic_stream(peer, *state, theirs.address)
                                         : make_passive_end(peer, kept->subject(), theirs.address);
      const std::lock_guard lock(engine_);
      kept->reply(Verdict::yes, payload_of(ConnectionEnd{ours, theirs.rails, flush_words_()}));
    } catch (const std::exception& error) {
      const std::lock_guard lock(engine_);
      kept->reply(Verdict::no, error.what());
    }
  });
}

bool ConnectionManager::drop_silent_callers() {
  bool waiting = false;
  for (Listener& listener : listeners_) waiting |= listener.drop_silent();
  return waiting;
}

}  // namespace transom
