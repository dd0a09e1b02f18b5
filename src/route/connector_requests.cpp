// What a Connector asks of a peer over their socket, and answers: pieces, circuits and conduits.
#include <algorithm>

#include "protocol/courier.h"
#include "route/connector.h"

namespace transom {

struct Connector::Request {
  Topic topic;
  Address address{};
  Endpoints endpoints{};
};

// A result starts with a word that says whether the rest is the answer or the text of an error.
constexpr size_t result_start = 8;
static_assert(result_start + std::max(sizeof(Piece), sizeof(Endpoints)) <= small_payload);

template <class Result>
Result Connector::ask(Peer& peer, const Request& request) {
  std::array<std::byte, small_payload> result{};
  if (peer.pe() == census_.directory.pe()) {
    const std::lock_guard lock(engine_);
    answer_call(peer, bytes_of(request), result);
  } else {
    Courier(messenger_, peer, control_link(peer)).call(bytes_of(request), result);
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
    const auto theirs = ask<Endpoints>(peer, {.topic = Topic::conduit, .endpoints = ours});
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
  const auto piece = ask<Piece>(peer, {.topic = Topic::piece, .address = address});
  if (!piece.contains(address)) fail(explain_refusal(peer, Status::bad_range));
  lock.lock();
  known_pieces_.emplace(peer.pe(), piece);
  return piece;
}

void Connector::forget_pieces(SegmentId segment, Interval pages) noexcept {
  const std::lock_guard lock(engine_);
  std::erase_if(known_pieces_, [&](const auto& known) {
    const Piece& piece = known.second;
    return piece.segment == segment && !pages.overlap({piece.begin, piece.end}).empty();
  });
  releases_.fetch_add(1, std::memory_order_relaxed);
}

Circuit& Connector::circuit(Peer& peer, Lane& lane) {
  return lane.circuit(peer.pe(), networks_.rails(peer.pe()), peer.health(),
                      [&](const Endpoints& ours) {
                        return ask<Endpoints>(peer, {.topic = Topic::circuit, .endpoints = ours});
                      });
}

void Connector::answer_call(Peer& peer, std::span<const std::byte> request,
                            std::span<std::byte> result) {
  const auto parsed = body_of<Request>(request);
  try {
    answer(peer, parsed, result.subspan(result_start));
  } catch (const Error& error) {
    result[0] = std::byte{1};
    std::string_view(error.what())
        .copy(reinterpret_cast<char*>(&result[result_start]), result.size() - result_start);
  }
}

void Connector::answer(Peer& peer, const Request& request, std::span<std::byte> result) {
  const auto reply = [&](const auto& value) { std::memcpy(result.data(), &value, sizeof value); };
  if (request.topic == Topic::piece) return reply(pieces_.describe(request.address));
  Fabric* fabric = networks_.fabric();
  if (fabric == nullptr || request.endpoints.rails != networks_.rails(peer.pe())) {
    fail("it has no such RDMA rails");
  }
  if (request.topic == Topic::circuit) {
    Endpoints ours = fabric->accept(peer.pe(), request.endpoints);
    ours.lasting = pieces_.describe({SegmentId::control, 0}).place;
    return reply(ours);
  }
  Conduit& conduit = peer.open_conduit(request.endpoints.rails);
  conduit.connect(request.endpoints);
  reply(conduit.endpoints());
}

}  // namespace transom
