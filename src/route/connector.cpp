#include "route/connector.h"

#include <algorithm>

#include "base/log.h"
#include "protocol/courier.h"

namespace transom {

struct Connector::Call {
  Topic topic;
  Address address{};
  Endpoints endpoints{};
};

// A result starts with a word that says whether the rest is the answer or the text of an error.
constexpr size_t result_start = 8;
static_assert(result_start + std::max(sizeof(Piece), sizeof(Endpoints)) <= small_payload);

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

Dialer Connector::dial(int pe, Purpose purpose, Clock::duration timeout) const {
  return {networks_.addresses(pe, purpose), census_.secret,
          Hello{.purpose = purpose, .from = census_.directory.pe(), .to = pe}, timeout};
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

template <class Result>
Result Connector::call(Peer& peer, const Call& call) {
  std::array<std::byte, small_payload> result{};
  if (peer.pe() == census_.directory.pe()) {
    const std::lock_guard lock(engine_);
    answer_call(peer, bytes_of(call), result);
  } else {
    Courier(messenger_, peer, control_link(peer)).call(bytes_of(call), result);
  }
  if (result[0] == std::byte{0}) return load_unaligned<Result>(&result[result_start]);
  result.back() = std::byte{0};
  fail("cannot connect to ", peer.name(),
       ", which says: ", reinterpret_cast<const char*>(&result[result_start]));
}

// Both ends make their half of the conduit for whichever asks first. Each then asks for itself,
// since the answer is what tells it that the other half is ready to receive.
Link& Connector::data_link(Peer& peer) {
  if (networks_.carrier(peer.pe()) != Carrier::verbs) return control_link(peer);
  std::unique_lock lock(engine_);
  if (!peer.conduit_confirmed) {
    const Endpoints ours = peer.open_conduit(networks_.rails(peer.pe())).endpoints();
    lock.unlock();
    const auto theirs = call<Endpoints>(peer, {.topic = Topic::conduit, .endpoints = ours});
    lock.lock();
    peer.conduit()->connect(theirs);
    peer.conduit_confirmed = true;
  }
  return *peer.conduit_link();
}

Piece Connector::piece(Peer& peer, Address address) {
  std::unique_lock lock(engine_);
  for (auto [known, end] = known_pieces_.equal_range(peer.pe()); known != end; ++known) {
    if (known->second.contains(address)) return known->second;
  }
  lock.unlock();
  const auto piece = call<Piece>(peer, {.topic = Topic::piece, .address = address});
  if (!piece.contains(address)) fail(explain_refusal(peer, Status::bad_range));
  lock.lock();
  known_pieces_.emplace(peer.pe(), piece);
  return piece;
}

Circuit& Connector::circuit(Peer& peer, Lane& lane) {
  return lane.circuit(peer.pe(), networks_.rails(peer.pe()), peer.health(),
                      [&](const Endpoints& ours) {
                        return call<Endpoints>(peer, {.topic = Topic::circuit, .endpoints = ours});
                      });
}

void Connector::answer_call(Peer& peer, std::span<const std::byte> call,
                            std::span<std::byte> result) {
  const auto parsed = body_of<Call>(call);
  try {
    answer(peer, parsed, result.subspan(result_start));
  } catch (const Error& error) {
    result[0] = std::byte{1};
    std::string_view(error.what())
        .copy(reinterpret_cast<char*>(&result[result_start]), result.size() - result_start);
  }
}

void Connector::answer(Peer& peer, const Call& call, std::span<std::byte> result) {
  const auto reply = [&](const auto& value) { std::memcpy(result.data(), &value, sizeof value); };
  if (call.topic == Topic::piece) return reply(pieces_.describe(call.address));
  Fabric* fabric = networks_.fabric();
  if (fabric == nullptr || call.endpoints.rails != networks_.rails(peer.pe())) {
    fail("it has no such RDMA rails");
  }
  if (call.topic == Topic::circuit) return reply(fabric->accept(peer.pe(), call.endpoints));
  Conduit& conduit = peer.open_conduit(call.endpoints.rails);
  conduit.connect(call.endpoints);
  reply(conduit.endpoints());
}

bool Connector::tidy() {
  bool waiting = false;
  for (Listener& listener : listeners_) waiting |= listener.drop_silent();
  return waiting;
}

}  // namespace transom
