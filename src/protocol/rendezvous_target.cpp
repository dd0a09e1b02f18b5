#include "protocol/rendezvous_target.h"

#include "protocol/gpu_staging.h"

namespace transom {

RendezvousTarget::RendezvousTarget(Transport& transport, const SymmetricMemory& memory,
                                   const Settings& settings, Counters& counters)
    : memory_(memory),
      counters_(counters),
      pool_(transport, settings, Side::target),
      fragments_(pool_.depth()) {}

void RendezvousTarget::take(Peer& peer, const Header& header, const Offer& offer) {
  const Connection::Limits& limits = peer.nic_stream()->connection().limits();
  if (offer.size == 0 || offer.size > std::min(pool_[0].memory.size(), limits.max_transfer) ||
      offer.place.rail >= limits.rails || peer.offers_waiting == pool_.depth()) {
    fail("it offers more than was agreed");
  }
  Fragment request{&peer, header.kind, header.wants_reply != 0, header.segment == SegmentId::gpu,
                   {},    offer};
  std::byte* memory = memory_.resolve(header.address(), offer.size, header.kind != Kind::rtr_req);
  if (memory == nullptr) return answer(request, Kind::done, Status::bad_range);
  request.memory = {memory, offer.size};
  waiting_.push_back(request);
  ++peer.offers_waiting;
}

void RendezvousTarget::take_notice(Peer& peer, FragmentId id) {
  Fragment& fragment = fragments_[pool_.find(peer, id)];
  if (fragment.stage != Stage::lent) fail("it wrote a fragment that was not asked for");
  fragment.stage = Stage::moving;
}

bool RendezvousTarget::advance() {
  bool moved = false;
  // Launch waiting fragments first, so that the NIC has work while the CPU copies.
  for (; !waiting_.empty() && !pool_.full(); waiting_.pop_front()) {
    --waiting_.front().peer->offers_waiting;
    if (!waiting_.front().peer->health().failed()) launch(waiting_.front());
    moved = true;
  }
  for (size_t i = 0; i < pool_.depth() && !pool_.idle(); ++i) {
    if (pool_[i].peer != nullptr) moved |= advance(pool_[i], fragments_[i]);
  }
  if (!waiting_.empty() && pool_.is_stuck()) decline_waiting();
  return moved;
}

void RendezvousTarget::decline_waiting() {
  std::erase_if(waiting_, [&](const Fragment& fragment) {
    if (pool_.serves(*fragment.peer)) return false;
    --fragment.peer->offers_waiting;
    answer(fragment, Kind::done, Status::no_slot);
    return true;
  });
}

void RendezvousTarget::launch(const Fragment& request) {
  const size_t index = pool_.take(*request.peer);
  Slot& slot = pool_[index];
  Fragment& fragment = fragments_[index] = request;
  const std::span<std::byte> staging = slot.memory.first(request.memory.size());
  LentPlace& place = fragment.offer.place;
  if (request.kind == Kind::rts_pull) {
    slot.read(staging, *pool_.region(), place);
  } else if (request.kind == Kind::rtr_req) {
    if (!copy(request, staging.data(), request.memory.data())) {
      pool_.release(slot);
      return answer(request, Kind::done, Status::copy_failed);
    }
    slot.write(place, staging, *pool_.region(), request.offer.id);
  } else {
    try {
      place =
          slot.lease->grant(slot.connection(), place.rail, pool_.region(), staging, Right::write);
      fragment.stage = Stage::lending;
    } catch (const Error&) {
      pool_.release(slot);
      answer(request, Kind::done, Status::no_memory);
    }
  }
}

bool RendezvousTarget::advance(Slot& slot, Fragment& fragment) {
  const bool failed = slot.peer->health().failed();
  if (!failed && fragment.stage != Stage::moving) {
    if (fragment.stage == Stage::lent || !slot.lease->ready()) return false;
    fragment.stage = Stage::lent;
    slot.send({.kind = Kind::rtr, .subject = static_cast<uint32_t>(fragment.offer.id)},
              bytes_of(Offer{slot.id, fragment.offer.size, fragment.offer.place}));
    return true;
  }
  if (!slot.reclaim()) return false;
  if (!slot.peer->health().failed() && fragment.kind != Kind::rtr_req) {
    if (fragment.kind == Kind::rts_pull && fragment.wants_ats) answer(fragment, Kind::ats);
    const bool copied = copy(fragment, fragment.memory.data(), slot.memory.data());
    answer(fragment, Kind::done, copied ? Status::ok : Status::copy_failed);
  }
  pool_.release(slot);
  return true;
}

// The NIC moves the other slots' fragments meanwhile.
bool RendezvousTarget::copy(const Fragment& fragment, std::byte* to, const std::byte* from) {
  const size_t size = fragment.memory.size();
  counters_.add(Counter::staged_bytes, size);
  if (fragment.on_gpu) return fragment.peer->gpu_staging().copy(to, {from, size});
  store_bytes(to, from, size);
  return true;
}

void RendezvousTarget::answer(const Fragment& fragment, Kind kind, Status status) {
  fragment.peer->nic_stream()->send(
      {.kind = kind, .status = status, .subject = static_cast<uint32_t>(fragment.offer.id)});
}

}  // namespace transom
