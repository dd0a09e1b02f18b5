#include "protocol/rendezvous_origin.h"

#include <algorithm>

namespace transom {

RendezvousOrigin::RendezvousOrigin(Fabric& fabric, const Registry& registry,
                                   const Settings& settings, Counters& counters)
    : counters_(counters),
      registry_(registry),
      // Pulling takes one message less, and a slot of the target's is never left to a slow origin.
      put_kind_(settings.rendezvous == RendezvousScheme::push ? Kind::rts_push : Kind::rts_pull),
      pool_(fabric, settings, Side::origin),
      fragments_(pool_.depth()) {}

void RendezvousOrigin::start(const Transfer& transfer) {
  transfer.ledger->holding_buffer += transfer.local.size();
  transfer.ledger->unfinished += transfer.local.size();
  waiting_.push(transfer);
  counters_.add(Counter::rendezvous);
}

bool RendezvousOrigin::advance() {
  bool moved = false;
  for (size_t i = 0; i < pool_.depth() && !pool_.idle(); ++i) {
    if (pool_[i].peer != nullptr) moved |= advance(pool_[i], fragments_[i]);
  }
  // One fragment a call, so that the NIC has it while we stage the next.
  if (!waiting_.empty() && !pool_.full()) {
    launch();
    moved = true;
  }
  return moved;
}

void RendezvousOrigin::cancel(const Peer& peer) {
  for (size_t turns = waiting_.size(); turns > 0; --turns) {
    const Transfer transfer = waiting_.front();
    waiting_.pop();
    if (transfer.peer != &peer) {
      waiting_.push(transfer);
      continue;
    }
    transfer.ledger->holding_buffer -= transfer.local.size();
    transfer.ledger->unfinished -= transfer.local.size();
  }
}

void RendezvousOrigin::launch() {
  Transfer& transfer = waiting_.front();
  const Conduit& conduit = *transfer.peer->conduit();
  const size_t index = pool_.take(*transfer.peer);
  Slot& slot = pool_[index];
  auto [size, region, known] = registry_.find(
      transfer.local.data(),
      std::min({transfer.local.size(), slot.memory.size(), conduit.max_transfer()}), !transfer.put);
  Fragment& fragment = fragments_[index];
  fragment = {.part = transfer,
              .kind = transfer.put ? put_kind_ : Kind::rtr_req,
              .stage = Stage::lending,
              .holds_buffer = true,
              .exposed = transfer.local.first(size),
              .region = region,
              .place = {.rail = next_rail_++ % conduit.rails()}};
  fragment.part.local = transfer.local.first(size);
  transfer.local = transfer.local.subspan(size);
  transfer.remote.offset += size;
  if (transfer.local.empty()) waiting_.pop();

  if (!region) stage(slot, fragment);
  if (fragment.kind != Kind::rts_push) lend(slot, fragment);
  advance(slot, fragment);
}

void RendezvousOrigin::stage(Slot& slot, Fragment& fragment) {
  fragment.staged = true;
  fragment.exposed = slot.memory.first(fragment.part.local.size());
  fragment.region = pool_.region();
  if (!fragment.part.put) return;
  std::memcpy(fragment.exposed.data(), fragment.part.local.data(), fragment.exposed.size());
  counters_.add(Counter::staged_bytes, fragment.exposed.size());
  release_buffer(fragment);
}

void RendezvousOrigin::lend(Slot& slot, Fragment& fragment) {
  try {
    fragment.place =
        slot.lease->grant(*slot.peer->conduit(), fragment.place.rail, fragment.region,
                          fragment.exposed, fragment.part.put ? Right::read : Right::write);
  } catch (const Error& error) {
    // The buffer may have needed a second registration, where a window will do for the slot.
    if (!fragment.staged) {
      stage(slot, fragment);
      return lend(slot, fragment);
    }
    fragment.part.ledger->refuse(
        concat("cannot lend a buffer to ", slot.peer->name(), ": ", error.what()));
    fragment.stage = Stage::concluded;
  }
}

bool RendezvousOrigin::advance(Slot& slot, Fragment& fragment) {
  if (slot.peer->health().failed()) fragment.stage = Stage::concluded;
  if (fragment.stage == Stage::lending) {
    if (fragment.kind != Kind::rts_push && !slot.lease->ready()) return false;
    Header header = request_header(fragment.kind, fragment.part.remote);
    header.wants_reply = fragment.holds_buffer ? 1 : 0;  // else nobody waits for the ats
    const Offer offer{slot.id, static_cast<uint32_t>(fragment.exposed.size()), fragment.place};
    fragment.stage = Stage::offered;
    slot.peer->send(header, bytes_of(offer));
    return true;
  }
  // Success or not, nothing is given back before the key is dead.
  if (fragment.stage == Stage::offered || !slot.reclaim()) return false;
  if (fragment.succeeded && fragment.staged && !fragment.part.put) {
    std::memcpy(fragment.part.local.data(), fragment.exposed.data(), fragment.exposed.size());
    counters_.add(Counter::staged_bytes, fragment.exposed.size());
  }
  fragment.region.reset();
  release_buffer(fragment);
  if (fragment.stage != Stage::concluded) return false;
  pool_.release(slot);
  fragment.part.ledger->unfinished -= fragment.exposed.size();
  return true;
}

void RendezvousOrigin::release_buffer(Fragment& fragment) {
  if (std::exchange(fragment.holds_buffer, false)) {
    fragment.part.ledger->holding_buffer -= fragment.exposed.size();
  }
}

void RendezvousOrigin::take(Peer& peer, const Header& header, std::span<const std::byte> payload) {
  const size_t index = pool_.find(peer, FragmentId{static_cast<uint32_t>(header.subject)});
  Fragment& fragment = fragments_[index];
  const bool offered = fragment.stage == Stage::offered;
  if (header.kind == Kind::rtr && offered && fragment.kind == Kind::rts_push) {
    const auto offer = body_of<Offer>(payload);
    if (offer.place.rail != fragment.place.rail) fail("it lends a place on the wrong rail");
    fragment.stage = Stage::released;
    peer.conduit()->write(offer.place, fragment.exposed, *fragment.region,
                          static_cast<uint32_t>(offer.id), pool_[index].step);
  } else if (header.kind == Kind::ats && offered && fragment.kind == Kind::rts_pull) {
    fragment.stage = Stage::released;
  } else if (header.kind == Kind::done && (offered || fragment.stage == Stage::released) &&
             (fragment.part.put || header.status != Status::ok)) {
    fragment.stage = Stage::concluded;
    if (header.status != Status::ok)
      fragment.part.ledger->refuse(explain_refusal(peer, header.status));
  } else {
    fail("it answers a rendezvous out of turn");
  }
}

void RendezvousOrigin::take_notice(Peer& peer, FragmentId id) {
  Fragment& fragment = fragments_[pool_.find(peer, id)];
  if (fragment.kind != Kind::rtr_req || fragment.stage != Stage::offered) {
    fail("it wrote a fragment that was not asked for");
  }
  fragment.stage = Stage::concluded;
  fragment.succeeded = true;
}

}  // namespace transom
