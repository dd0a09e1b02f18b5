#include "route/connector.h"

#include <algorithm>

#include "base/log.h"

namespace transom {

Connector::Connector(Census& census, Networks& networks, Engine& engine,
                     const SymmetricMemory& memory, const Pieces& pieces, const Settings& settings,
                     Counters& counters, Observer& observer,
                     std::function<void(const std::string&)> on_failure)
    : census_(census),
      networks_(networks),
      engine_(engine),
      pieces_(pieces),
      timeout_(settings.peer_timeout),
      observer_(observer),
      messenger_(engine, *this, memory, settings, counters, networks.fabric(),
                 networks.take_rendezvous(), std::move(on_failure)) {
  const Listener::Identity identity{census.directory.pe(), census.directory.pes(), census.secret};
  std::array sockets{std::move(census.unix_socket), networks.take_tcp_socket()};
  for (Descriptor& socket : sockets) {
    if (!socket) continue;
    listeners_.emplace_back(engine.poller(), std::move(socket), identity, networks.own_addresses(),
                            [this](Visitor visitor) { admit(std::move(visitor)); });
  }
}

Peer& Connector::peer(int pe) {
  const std::lock_guard lock(engine_);
  return find(pe);
}

Dialer Connector::dial(int pe, Purpose purpose, Clock::duration timeout, uint64_t subject) const {
  return {networks_.addresses(pe, purpose), census_.secret,
          Hello{.purpose = purpose, .from = census_.directory.pe(), .to = pe, .subject = subject},
          timeout};
}

Link& Connector::control_link(Peer& peer) {
  connect(peer);
  const std::lock_guard lock(engine_);
  peer.expect_traffic();
  return *peer.control();
}

void Connector::connect(Peer& peer) {
  wait_until(
      engine_,
      [&] {
        const std::lock_guard lock(engine_);
        advance(peer);
        peer.health().check();
        return peer.control() != nullptr;
      },
      [&] { return concat(peer.name(), " to take a connection; it may be stopped"); });
}

void Connector::start_calling(Peer& peer) {
  if (peer.control() != nullptr || peer.health().failed()) return;
  calls_.try_emplace(peer.pe());
  advance_soon();
}

void Connector::inquire_after(Peer& peer) {
  inquiries_.try_emplace(peer.pe(), dial(peer.pe(), Purpose::link, std::chrono::seconds(2)));
  advance_soon();
}

void Connector::advance_soon() {
  if (!ticker_) ticker_.emplace(engine_.poller(), [this] { advance_all(); });
  ticker_->set_interval(std::chrono::milliseconds(2));
}

void Connector::advance_all() {
  std::vector<int> pes;
  pes.reserve(calls_.size());
  for (const auto& [pe, call] : calls_) pes.push_back(pe);
  for (const int pe : pes) advance(find(pe));
  for (auto next = inquiries_.begin(); next != inquiries_.end();) {
    next = advance_inquiry(next->first, next->second) ? inquiries_.erase(next) : std::next(next);
  }
  if (ticker_ && calls_.empty() && inquiries_.empty()) ticker_->set_interval({});
}

// Returns whether it is over.
bool Connector::advance_inquiry(int pe, Dialer& inquiry) {
  try {
    const std::optional<Answer> answer = inquiry.step();
    if (answer && answer->verdict == Verdict::never) {
      messenger_.dismissed_by(find(pe), "it refuses a connection");
    }
    return answer.has_value();
  } catch (const Error&) {
    return true;  // it is dead indeed
  }
}

void Connector::advance(Peer& peer) {
  const auto settled = [&] { return peer.control() != nullptr || peer.health().failed(); };
  try {
    if (!settled()) advance(peer, calls_[peer.pe()]);
  } catch (const Error& error) {
    const std::optional<Dialer>& dialer = calls_[peer.pe()].dialer;
    // Without a dialer, the call had succeeded and taking it in failed.
    const bool own_fault = !dialer || dialer->lacks_socket();
    const std::string cause =
        concat("cannot connect to ", peer.name(), " (", error.what(), "); ",
               own_fault ? "check this PE's ulimit -n"
                         : "if it is alive, check firewalls, TRANSOM_TCP_INTERFACES and "
                           "TRANSOM_TCP_PORTS");
    if (own_fault) messenger_.take_blame(cause);
    peer.fail(cause);
  }
  if (settled()) calls_.erase(peer.pe());
}

// When two PEs call each other at once, the lower one's call stands and the other is refused.
void Connector::advance(Peer& peer, Outgoing& call) {
  const auto now = Clock::now();
  // A host that is silent has failed the call by then.
  if (now - call.since > timeout_ + std::chrono::seconds(1) && !std::exchange(call.overdue, true)) {
    log_line(census_.directory.pe(),
             concat(peer.name(), " has not answered a connection for ", Seconds{timeout_},
                    "; it may be stopped, so this PE waits on"));
  }
  if (!call.dialer) {
    if (now < call.retry) return;
    call.dialer.emplace(dial(peer.pe(), Purpose::link, timeout_)).be_patient();
  }
  std::optional<Answer> answer = call.dialer->step();
  if (!answer) return;
  call.dialer.reset();
  call.retry = now + std::chrono::seconds(1);
  if (answer->verdict == Verdict::yes) adopt(peer, std::move(answer->socket));
  if (answer->verdict == Verdict::never) messenger_.dismissed_by(peer, "it refuses a connection");
}

void Connector::admit(Visitor visitor) {
  if (visitor.purpose() != Purpose::link) return observer_.receive(std::move(visitor));
  Peer& peer = find(visitor.pe());
  if (peer.health().failed()) {
    visitor.answer(Verdict::never);
  } else if (peer.control() != nullptr || (calling(peer) && census_.directory.pe() < peer.pe())) {
    visitor.answer(Verdict::no);
  } else if (Descriptor socket = visitor.answer(Verdict::yes)) {
    adopt(peer, std::move(socket));
  }
}

void Connector::adopt(Peer& peer, Descriptor socket) {
  peer.connect(std::move(socket), networks_.carrier(peer.pe()) != Carrier::verbs);
  observer_.connected(peer);
}

void Connector::take_note(Peer& peer, std::span<const std::byte> note) {
  const auto head = body_of<Note>(note.first(std::min(note.size(), sizeof(Note))));
  const std::span text = note.subspan(sizeof head);
  observer_.take_note(peer, head, {reinterpret_cast<const char*>(text.data()), text.size()});
}

void Connector::bereaved(Peer& peer) noexcept {
  try {
    observer_.bereaved(peer);
  } catch (const std::exception& error) {
    messenger_.report(error.what());
  }
}

bool Connector::tidy() {
  bool waiting = false;
  for (Listener& listener : listeners_) waiting |= listener.drop_silent();
  return waiting;
}

}  // namespace transom
