#include "transport/verbs/circuit.h"

#include <algorithm>

namespace transom::verbs {

// Below this a second rail adds more latency than bandwidth.
constexpr size_t smallest_stripe = 32 * KiB;
constexpr size_t scattered_by_cpu = 64;

VerbsCircuit::Track::Track(VerbsCircuit& circuit, unsigned rail, const Health& peer)
    : queue(circuit.lane_.pool, circuit.lane_.rails[rail], rail, peer,
            [&circuit](const std::string& cause) { circuit.fail_tracks(cause); }),
      rail(rail),
      soft_roce(circuit.lane_.rails[rail].port().is_soft_roce()) {}

VerbsCircuit::VerbsCircuit(LaneCommons& lane, unsigned rails, const Health& peer,
                           const Lane::Exchange& exchange)
    : lane_(lane) {
  Endpoints ours{.rails = rails};
  for (unsigned rail = 0; rail < rails; ++rail) {
    ours.on[rail] = tracks_.emplace_back(*this, rail, peer).queue.pair().endpoint();
  }
  const Endpoints theirs = exchange(ours);
  lasting_ = theirs.lasting;
  for (Track& track : tracks_) {
    track.queue.pair().connect(theirs.on[track.rail]);
    // It refuses to repeat a READ whose answer was lost once an empty request has followed it.
    if (track.soft_roce) track.queue.nudge_with(read_of_a_byte(track, lasting_));
    max_message_ = std::min(max_message_, track.queue.pair().max_message());
  }
  first_ = &tracks_.front();
  max_inline_ = std::min(first_->queue.pair().max_inline(), max_message_);
}

WorkRequest VerbsCircuit::read_of_a_byte(const Track& track, const RemotePlace& place) const {
  return WorkRequest(IBV_WR_RDMA_READ, lane_.ring.sink(), 1, lane_.ring.key(track.rail))
      .at(place.address, place.keys[track.rail]);
}

inline SendQueue::Ticket VerbsCircuit::post(Track& track, WorkRequest& request, bool signal) {
  if (std::exchange(track.fenced, false)) request.send.send_flags |= IBV_SEND_FENCE;
  const ibv_wr_opcode opcode = request.send.opcode;
  if (track.soft_roce) [[unlikely]] {
    track.write_before_fetch = track.last_write();
  }
  const Ticket ticket = track.queue.post(request, signal);
  if (opcode == IBV_WR_RDMA_WRITE) {
    track.unflushed = &lasting_;
  } else {
    track.last_fetch = ticket;
    if (opcode == IBV_WR_RDMA_READ) track.unflushed = nullptr;
  }
  return ticket;
}

void VerbsCircuit::write(const RemotePlace& to, const std::byte* from, size_t size, Mode mode) {
  if (size <= max_inline_) [[likely]] {
    WorkRequest request(IBV_WR_RDMA_WRITE, from, size, {});
    request.at(to.address, to.keys[0]).send.send_flags = IBV_SEND_INLINE;
    post(*first_, request, false);
    return health_.check();
  }
  transfer({IBV_WR_RDMA_WRITE, const_cast<std::byte*>(from), to, size, mode});
}

void VerbsCircuit::write_inline(const void* from, size_t size, uint64_t offset,
                                Shortcut& shortcut) noexcept {
  Track& track = *first_;
  if (!track.queue.needs_no_upkeep()) [[unlikely]] {
    return write_with_upkeep(from, size, offset, shortcut);
  }
  track.unflushed = &lasting_;
  track.queue.post_inline(from, size, shortcut.place.address + offset, shortcut.place.keys[0]);
}

void VerbsCircuit::write_with_upkeep(const void* from, size_t size, uint64_t offset,
                                     Shortcut& shortcut) noexcept {
  try {
    first_->queue.peer().check();
    write(shortcut.place + offset, static_cast<const std::byte*>(from), size, Mode::blocking);
  } catch (const Error& error) {
    fail_tracks(error.what());
    shortcut.close();
  }
}

void VerbsCircuit::read(std::byte* to, const RemotePlace& from, size_t size, Mode mode) {
  transfer({IBV_WR_RDMA_READ, to, from, size, mode});
}

void VerbsCircuit::transfer(Transfer transfer) {
  const bool reading = transfer.opcode == IBV_WR_RDMA_READ;
  bool buffer_in_use = reading;
  while (transfer.size > 0 && !health_.failed()) {
    auto [size, region, known] = lane_.registry.find(transfer.local, transfer.size, reading);
    Transfer part = transfer;
    part.size = size;
    if (!known) region = register_once(part);
    if (region) {
      move_in_place(part, region);
      buffer_in_use = true;
    } else {
      bounce(part);
    }
    transfer.local += size;
    transfer.remote.address += size;
    transfer.size -= size;
  }
  if (buffer_in_use && transfer.mode == Mode::blocking) drain(Completion::local);
  health_.check();
}

// Null where a copy is cheaper, or the pages cannot be pinned safely.
std::shared_ptr<const Region> VerbsCircuit::register_once(const Transfer& part) const {
  const Rail& rail = lane_.rails.front();
  if (!rail.can_pin_private_pages() || part.size < rail.settings().zero_copy_threshold)
    return nullptr;
  try {
    return std::make_shared<VerbsRegion>(
        lane_.rails, std::span(part.local, part.size),
        part.opcode == IBV_WR_RDMA_READ ? Access::local : Access::source, Paging::pinned);
  } catch (const Error&) {
    return nullptr;
  }
}

void VerbsCircuit::move_in_place(const Transfer& part,
                                 const std::shared_ptr<const Region>& region) {
  const size_t rails = std::clamp<size_t>(part.size / smallest_stripe, 1, tracks_.size());
  if (rails > 1 && stripes_must_wait_) drain(Completion::remote);
  const size_t stripe = std::min(round_up(part.size / rails + 1, cache_line), max_message_);
  for (size_t done = 0, size = 0, count = 0; done < part.size && !health_.failed();
       done += size, ++count) {
    Track& track = tracks_[count % rails];
    const size_t left = part.size - done;
    size = track.next_size(part.opcode, std::min(stripe, left));
    // mlx5 has the CPU write so short a remainder, which it cannot in GPU memory.
    if (left > size && left - size <= scattered_by_cpu) size = std::min(size, left / 2);
    WorkRequest request(part.opcode, part.local + done, size, region->local_key(track.rail));
    request.at(part.remote.address + done, part.remote.keys[track.rail]);
    track.last_buffer = post(track, request, part.mode == Mode::blocking);
    // A symmetric region lasts until the program frees its blocks.
    if (region->access() != Access::symmetric) {
      track.queue.on_completion({track.last_buffer, {}, nullptr, region});
    }
  }
}

void VerbsCircuit::bounce(const Transfer& part) {
  const bool reading = part.opcode == IBV_WR_RDMA_READ;
  const size_t chunk = std::min(lane_.ring.max_loan(), max_message_);
  for (size_t done = 0, size = 0; done < part.size && !health_.failed(); done += size) {
    size = std::min(chunk, first_->next_size(part.opcode, part.size - done));
    const std::span local(part.local + done, size);
    std::byte* room = lane_.ring.borrow(first_->queue, local.size());
    if (!reading) std::copy(local.begin(), local.end(), room);
    WorkRequest request(part.opcode, room, local.size(), lane_.ring.key());
    request.at(part.remote.address + done, part.remote.keys[0]);
    const Ticket ticket = post(
        *first_, request, lane_.ring.wants_signal() || (reading && part.mode == Mode::blocking));
    if (reading) {
      first_->last_buffer = ticket;
      first_->queue.on_completion({ticket, local, room, nullptr});
    }
  }
  lane_.rails.front().counters().add(Counter::bounce_bytes, part.size);
}

void VerbsCircuit::atomic(const RemotePlace& word, const Atomic& atomic, void* old, Mode mode) {
  switch (atomic.op) {
    case AtomicOp::fetch:
      // Adding 0 would write the word back, and could undo a signal that a store has just set.
      if (old != nullptr) read(static_cast<std::byte*>(old), word, sizeof(uint64_t), mode);
      return;
    case AtomicOp::add:
      return post_atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, word, atomic.operand, 0, old, mode);
    case AtomicOp::compare_swap:
      return post_atomic(IBV_WR_ATOMIC_CMP_AND_SWP, word, atomic.compare, atomic.operand, old,
                         mode);
    default: break;
  }
  const uint64_t value = update_by_swapping(word, atomic);
  if (old != nullptr) std::memcpy(old, &value, sizeof value);
}

void VerbsCircuit::post_atomic(ibv_wr_opcode opcode, const RemotePlace& word,
                               uint64_t compare_or_add, uint64_t swap, void* old, Mode mode) {
  const bool fetching = old != nullptr;
  const bool waiting = fetching && mode == Mode::blocking;
  // Soft-RoCE answers a repeated WRITE with an acknowledgement of all that it has executed, and
  // takes that to complete an atomic behind the WRITE, whose value then never comes.
  if (fetching && first_->soft_roce) first_->queue.await(first_->last_write());
  std::byte* result = fetching ? lane_.ring.borrow(first_->queue, sizeof swap) : lane_.ring.sink();
  WorkRequest request(opcode, result, sizeof swap, lane_.ring.key());
  request.send.wr.atomic = {word.address, compare_or_add, swap,
                            static_cast<uint32_t>(word.keys[0])};
  const Ticket ticket = post(*first_, request, waiting);
  if (fetching) {
    first_->last_buffer = ticket;
    first_->queue.on_completion(
        {ticket, {static_cast<std::byte*>(old), sizeof swap}, result, nullptr});
  }
  if (waiting) first_->queue.await(ticket);
  health_.check();
}

// Verbs has only add and compare-swap. The first guess serves as the first read.
uint64_t VerbsCircuit::update_by_swapping(const RemotePlace& word, const Atomic& atomic) {
  for (uint64_t guess = 0, seen = 0;; guess = seen) {
    uint64_t wanted = guess;
    execute(atomic, &wanted, nullptr);
    post_atomic(IBV_WR_ATOMIC_CMP_AND_SWP, word, guess, wanted, &seen, Mode::blocking);
    if (seen == guess) return seen;
  }
}

void VerbsCircuit::flush_by_reading(const RemotePlace& place) {
  on_gpu_ = place;
  for (Track& track : tracks_) {
    if (track.unflushed != nullptr) track.unflushed = &on_gpu_;
  }
}

void VerbsCircuit::fence() {
  // Queue pairs are not ordered with each other.
  if (!std::all_of(tracks_.begin() + 1, tracks_.end(), std::mem_fn(&Track::idle))) {
    return drain(Completion::remote);
  }
  // When Soft-RoCE repeats a fenced request, it waits for ever for the READs and atomics behind it.
  if (first_->soft_roce) first_->queue.await(first_->last_fetch);
  first_->fenced = !first_->queue.reached(first_->last_fetch);
  stripes_must_wait_ = !first_->idle();
}

void VerbsCircuit::start_drain(Completion completion) {
  for (Track& track : tracks_) {
    if (completion == Completion::remote && track.unflushed != nullptr) {
      WorkRequest flush = read_of_a_byte(track, *track.unflushed);
      post(track, flush, true);
    }
    track.queue.solicit(completion == Completion::remote ? track.queue.last() : track.last_buffer);
  }
}

void VerbsCircuit::await_drain(Completion completion) {
  for (Track& track : tracks_) {
    track.queue.await(completion == Completion::remote ? track.queue.last() : track.last_buffer);
  }
  if (completion == Completion::remote) stripes_must_wait_ = false;
  health_.check();
}

void VerbsCircuit::drain(Completion completion) {
  start_drain(completion);
  await_drain(completion);
}

void VerbsCircuit::fail_tracks(const std::string& cause) {
  health_.set_failed(cause);
  for (Track& track : tracks_) track.queue.close();
}

}  // namespace transom::verbs
