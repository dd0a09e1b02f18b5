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
  if (request.kind == Kind::rts_pull) {
    slot.read(staging, *pool_.region(), request.offer.place);
  } else if (request.kind == Kind::rtr_req) {
    fragment.stage = Stage::loading;
    copy(fragment, staging.data(), request.memory.data());
    finish_copy(slot, fragment);
  } else {
    fragment.stage = Stage::lending;
    slot.lease->grant(slot.connection(), request.offer.place.rail, pool_.region(), staging,
                      Right::write);
  }
}

bool RendezvousTarget::advance(Slot& slot, Fragment& fragment) {
  if (fragment.stage >= Stage::loading) return finish_copy(slot, fragment);
  if (!slot.peer->health().failed() && fragment.stage != Stage::moving) {
    return fragment.stage == Stage::lending && offer_slot(slot, fragment);
  }
  if (!slot.reclaim()) return false;
  // A read that has failed has failed the peer too.
  if (slot.peer->health().failed() || fragment.kind == Kind::rtr_req) {
    pool_.release(slot);
    return true;
  }
  if (fragment.kind == Kind::rts_pull && fragment.wants_ats) answer(fragment, Kind::ats);
  fragment.stage = Stage::storing;
  copy(fragment, fragment.memory.data(), slot.memory.data());
  finish_copy(slot, fragment);
  return true;
}

bool RendezvousTarget::offer_slot(Slot& slot, Fragment& fragment) {
  try {
    if (!slot.lease->ready()) return false;
  } catch (const Error&) {
    pool_.release(slot);
    answer(fragment, Kind::done, Status::no_memory);
    return true;
  }
  fragment.stage = Stage::lent;
  slot.send({.kind = Kind::rtr, .subject = static_cast<uint32_t>(fragment.offer.id)},
            bytes_of(Offer{slot.id, fragment.offer.size, slot.lease->place()}));
  return true;
}

// The NIC moves the other slots' fragments meanwhile.
void RendezvousTarget::copy(Fragment& fragment, std::byte* to, const std::byte* from) {
  const size_t size = fragment.memory.size();
  counters_.add(Counter::staged_bytes, size);
  if (!fragment.on_gpu) {
    store_bytes(to, from, size);
    fragment.copied = Status::ok;
    return;
  }
  GpuStaging& gpu = *fragment.peer->gpu_staging();
  const auto succeeded = std::make_shared<bool>();
  gpu.post(
      fragment.peer->pe(),
      [=, &gpu] {
        *succeeded = gpu.copy(to, {from, size});
      },
      [succeeded, &fragment] { fragment.copied = *succeeded ? Status::ok : Status::copy_failed; });
}

// Returns whether the copy is over.
bool RendezvousTarget::finish_copy(Slot& slot, Fragment& fragment) {
  if (!fragment.copied) return false;
  const bool failed = slot.peer->health().failed();
  if (fragment.stage == Stage::loading && fragment.copied == Status::ok && !failed) {
    fragment.stage = Stage::moving;
    slot.write(fragment.offer.place, slot.memory.first(fragment.memory.size()), *pool_.region(),
               fragment.offer.id);
    return true;
  }
  if (!failed) answer(fragment, Kind::done, *fragment.copied);
  pool_.release(slot);
  return true;
}

void RendezvousTarget::answer(const Fragment& fragment, Kind kind, Status status) {
  fragment.peer->nic_stream()->send(
      {.kind = kind, .status = status, .subject = static_cast<uint32_t>(fragment.offer.id)});
}

}  // namespace transom
