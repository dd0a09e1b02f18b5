#include "protocol/rendezvous_origin.h"

#include <algorithm>

namespace transom {

RendezvousOrigin::RendezvousOrigin(Transport& transport, const Registry& registry,
                                   const Settings& settings, Counters& counters)
    : counters_(counters),
      registry_(registry),
      // Pull saves a message, and the target holds no slot while it waits for the origin's CPU.
      put_kind_(settings.rendezvous == RendezvousScheme::push ? Kind::rts_push : Kind::rts_pull),
      pool_(transport, settings, Side::origin),
      fragments_(pool_.depth()) {}

void RendezvousOrigin::enqueue(const Transfer& transfer) {
  transfer.counts->bytes_using_buffer += transfer.local.size();
  transfer.counts->bytes_unfinished += transfer.local.size();
  ++transfer.counts->waiting;
  waiting_.push_back(transfer);
  counters_.add(Counter::rendezvous);
}

bool RendezvousOrigin::advance() {
  bool moved = false;
  for (size_t i = 0; i < pool_.depth() && !pool_.idle(); ++i) {
    if (pool_[i].peer != nullptr) moved |= advance(pool_[i], fragments_[i]);
  }
  moved |= 0 != copies_.remove_if([this](Copy& copy) {
    if (!advance(copy)) return false;
    copy.part.counts->finish(copy.part.local.size());
    return true;
  });
  if (waiting_.empty()) return moved;
  if (pool_.full()) return fall_back_to_messages() || moved;
  // One fragment a call, so that the NIC has it while we stage the next.
  launch();
  return true;
}

void RendezvousOrigin::cancel(const Peer& peer) {
  waiting_.remove_if([&](const Transfer& transfer) {
    if (transfer.peer != &peer) return false;
    --transfer.counts->waiting;
    transfer.counts->finish(transfer.local.size());
    return true;
  });
}

Transfer RendezvousOrigin::take_front(std::list<Transfer>::iterator transfer, size_t size) {
  Transfer front = *transfer;
  front.local = transfer->local.first(size);
  transfer->local = transfer->local.subspan(size);
  transfer->remote.offset += size;
  if (transfer->local.empty()) {
    --transfer->counts->waiting;
    waiting_.erase(transfer);
  }
  return front;
}

bool RendezvousOrigin::fall_back_to_messages() {
  if (!pool_.is_stuck()) return false;
  // One frame at a time for each peer, so that the rest can go back to the slots.
  const auto transfer = std::ranges::find_if(waiting_, [&](const Transfer& each) {
    return !pool_.serves(*each.peer) && std::ranges::none_of(copies_, [&](const Copy& copy) {
      return copy.part.peer == each.peer;
    });
  });
  if (transfer == waiting_.end()) return false;
  copies_.push_back({take_front(transfer, std::min(transfer->local.size(), max_payload))});
  return true;
}

// Returns whether it is over.
bool RendezvousOrigin::advance(Copy& copy) const {
  const Transfer& part = copy.part;
  MessageStream& stream = *part.peer->nic_stream();
  while (copy.sent < part.local.size() && !part.peer->health().failed()) {
    Batch batch(part.peer->batch_memory());
    const std::span rest = part.local.subspan(copy.sent);
    const Address remote = part.remote + copy.sent;
    const size_t size = part.put ? batch.put(remote, rest) : batch.get(rest, remote);
    batch.ask_for_reply();
    if (!stream.submit(batch.unsent(), copy.sender)) return false;
    copy.sent += size;
  }
  if (part.peer->health().failed()) return true;
  if (stream.answered() < copy.sender.last) return false;
  if (const Status status = stream.take_refusal(copy.sender); status != Status::ok) {
    part.counts->refuse(explain_refusal(*part.peer, status));
  }
  return true;
}

void RendezvousOrigin::launch() {
  const Transfer& transfer = waiting_.front();
  const size_t index = pool_.take(*transfer.peer);
  Slot& slot = pool_[index];
  const Connection::Limits& limits = slot.connection().limits();
  auto [size, region, known] = registry_.find(
      transfer.local.data(),
      std::min({transfer.local.size(), slot.memory.size(), limits.max_transfer}), !transfer.put);
  Fragment& fragment = fragments_[index];
  fragment = {.part = {},
              .kind = transfer.put ? put_kind_ : Kind::rtr_req,
              .stage = Stage::lending,
              .holds_buffer = true,
              .exposed = transfer.local.first(size),
              .region = region,
              .place = {.rail = next_rail_++ % limits.rails}};
  fragment.part = take_front(waiting_.begin(), size);

  if (!region) use_slot_as_buffer(slot, fragment);
  if (fragment.kind != Kind::rts_push) lend(slot, fragment);
  advance(slot, fragment);
}

void RendezvousOrigin::use_slot_as_buffer(Slot& slot, Fragment& fragment) {
  fragment.staged = true;
  fragment.exposed = slot.memory.first(fragment.part.local.size());
  fragment.region = pool_.region();
  if (!fragment.part.put) return;
  std::memcpy(fragment.exposed.data(), fragment.part.local.data(), fragment.exposed.size());
  counters_.add(Counter::staged_bytes, fragment.exposed.size());
  release_buffer(fragment);
}

void RendezvousOrigin::lend(Slot& slot, Fragment& fragment) {
  slot.lease->grant(slot.connection(), fragment.place.rail, fragment.region, fragment.exposed,
                    fragment.part.put ? Right::read : Right::write);
}

// Returns whether the key is valid, so that the target may be told of it.
bool RendezvousOrigin::advance_lease(Slot& slot, Fragment& fragment) {
  try {
    if (!slot.lease->ready()) return false;
    fragment.place = slot.lease->place();
    return true;
  } catch (const Error& error) {
    // Lending the buffer may have failed to pin it again. The slot may need only a window.
    if (!fragment.staged) {
      use_slot_as_buffer(slot, fragment);
      lend(slot, fragment);
      return advance_lease(slot, fragment);
    }
    fragment.part.counts->refuse(
        concat("cannot lend a buffer to ", slot.peer->name(), ": ", error.what()));
    fragment.stage = Stage::concluded;
    return false;
  }
}

bool RendezvousOrigin::advance(Slot& slot, Fragment& fragment) {
  if (slot.peer->health().failed()) fragment.stage = Stage::concluded;
  if (fragment.stage == Stage::lending) {
    if (fragment.kind != Kind::rts_push && !advance_lease(slot, fragment)) {
      return fragment.stage == Stage::concluded;
    }
    Header header = request_header(fragment.kind, fragment.part.remote);
    header.wants_reply = fragment.holds_buffer ? 1 : 0;  // else nobody waits for the ats
    const Offer offer{slot.id, static_cast<uint32_t>(fragment.exposed.size()), fragment.place};
    fragment.stage = Stage::offered;
    slot.send(header, bytes_of(offer));
    return true;
  }
  // Success or not, nothing is given back before the key is dead.
  if (fragment.stage == Stage::offered || !slot.reclaim()) return false;
  if (fragment.stage == Stage::declined) {
    if (!advance(fragment.copy)) return false;
    fragment.stage = Stage::concluded;
    fragment.data_arrived = !slot.peer->health().failed();
  }
  if (fragment.data_arrived && fragment.staged && !fragment.part.put) {
    std::memcpy(fragment.part.local.data(), fragment.exposed.data(), fragment.exposed.size());
    counters_.add(Counter::staged_bytes, fragment.exposed.size());
  }
  fragment.region.reset();
  release_buffer(fragment);
  if (fragment.stage != Stage::concluded) return false;
  pool_.release(slot);
  fragment.part.counts->bytes_unfinished -= fragment.exposed.size();
  return true;
}

void RendezvousOrigin::release_buffer(Fragment& fragment) {
  if (std::exchange(fragment.holds_buffer, false)) {
    fragment.part.counts->bytes_using_buffer -= fragment.exposed.size();
  }
}

void RendezvousOrigin::take(Peer& peer, const Header& header, std::span<const std::byte> payload) {
  const size_t index = pool_.find(peer, FragmentId{static_cast<uint32_t>(header.subject)});
  Fragment& fragment = fragments_[index];
  const bool offered = fragment.stage == Stage::offered;
  if (header.kind == Kind::rtr && offered && fragment.kind == Kind::rts_push) {
    const auto offer = body_of<Offer>(payload);
    if (offer.place.rail != fragment.place.rail) fail("it lends a place on the wrong rail");
    fragment.stage = Stage::accessed;
    pool_[index].write(offer.place, fragment.exposed, *fragment.region, offer.id);
  } else if (header.kind == Kind::ats && offered && fragment.kind == Kind::rts_pull) {
    fragment.stage = Stage::accessed;
  } else if (header.kind == Kind::done && offered && header.status == Status::no_slot) {
    fragment.stage = Stage::declined;
    fragment.copy = {fragment.part};
    fragment.copy.part.local = fragment.exposed;
  } else if (header.kind == Kind::done && (offered || fragment.stage == Stage::accessed) &&
             (fragment.part.put || header.status != Status::ok)) {
    fragment.stage = Stage::concluded;
    if (header.status != Status::ok)
      fragment.part.counts->refuse(explain_refusal(peer, header.status));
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
  fragment.data_arrived = true;
}

}  // namespace transom
