#include "transport/verbs/rdma_connection.h"

#include <algorithm>
#include <cstring>

#include "transport/verbs/verbs_region.h"

namespace transom::verbs {
namespace {

bool is_get(const RdmaRequest& request) { return request.kind != RdmaRequest::Kind::put; }

ibv_wr_opcode opcode_of(const RdmaRequest& request) {
  return is_get(request) ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE;
}

}  // namespace

std::unique_ptr<Connection> RdmaWorker::open(Receiver& receiver, ConnectionOptions options) {
  return std::make_unique<RdmaConnection>(*this, receiver, options);
}

RdmaConnection::RailQueue::RailQueue(RdmaConnection& connection, unsigned rail, unsigned longest)
    : queue(connection.worker_.pool, connection.worker_.rails[rail], rail, longest, connection,
            connection.receiver_),
      rail(rail) {}

RdmaConnection::RdmaConnection(RdmaWorker& worker, Receiver& receiver,
                               const ConnectionOptions& options)
    : worker_(worker), receiver_(receiver), pinning_(worker.driver) {
  for (unsigned rail = 0; rail < options.rails; ++rail) {
    QueuePair& pair = rails_.emplace_back(*this, rail, options.longest_queue).queue.pair();
    if (options.probe) pair.give_up_soon();
    set_address_on_rail(address_, rail, pair.address());
  }
  first_ = &rails_.front();
  limits_.rails = options.rails;
}

void RdmaConnection::connect(const ConnectionAddress& peer, const RemotePlace& flush_words) {
  flush_words_ = flush_words;
  for (RailQueue& each : rails_) {
    each.queue.pair().connect(address_on_rail(peer, each.rail));
    if (each.quirks.signal_with_read) each.queue.solicit_with(read_of_a_byte(each, flush_words_));
    max_message_ = std::min(max_message_, each.queue.pair().max_message());
  }
  max_inline_ = std::min(first_->queue.pair().max_inline(), max_message_);
}

void RdmaConnection::start() {
  for (RailQueue& each : rails_) each.queue.start();
}

void RdmaConnection::stop() {
  for (RailQueue& each : rails_) {
    worker_.ring.forget(each.queue);
    each.queue.stop();
  }
}

void RdmaConnection::close(Closing /*closing*/) noexcept {
  for (RailQueue& each : rails_) {
    each.queue.close();
    each.unflushed = each.unflushed_on_gpu = false;
  }
  part_.reset();
  pinned_.reset();
}

void RdmaConnection::closed(const std::string& cause, Fault fault) {
  close(Closing::at_once);
  receiver_.closed(cause, fault);
}

WorkRequest RdmaConnection::read_of_a_byte(const RailQueue& rail, const RemotePlace& place) const {
  return WorkRequest(IBV_WR_RDMA_READ, worker_.ring.sink(), 1, worker_.ring.key(rail.rail))
      .at(place.address, place.keys[rail.rail]);
}

inline SendQueue::Ticket RdmaConnection::post(RailQueue& rail, WorkRequest& request, bool signal) {
  if (std::exchange(rail.fenced, false)) request.send.send_flags |= IBV_SEND_FENCE;
  const ibv_wr_opcode opcode = request.send.opcode;
  if (opcode != IBV_WR_RDMA_READ) (to_gpu_ ? rail.unflushed_on_gpu : rail.unflushed) = true;
  if (opcode == IBV_WR_RDMA_WRITE) return rail.queue.post(request, signal);
  rail.write_before_fetch = rail.last_write();
  return rail.last_fetch = rail.queue.post(request, signal);
}

bool RdmaConnection::post_inline(const void* from, size_t size, const RemotePlace& to) noexcept {
  if (!first_->queue.has_room()) FirstError().attempt([&] { worker_.pool.poll(); });
  if (!first_->queue.has_room()) return false;
  WorkRequest request(IBV_WR_RDMA_WRITE, from, size, {});
  request.at(to.address, to.keys[0]).send.send_flags = IBV_SEND_INLINE;
  post(*first_, request, false);
  return true;
}

Posted RdmaConnection::post(const RdmaRequest& request) {
  if (request.fenced && !apply_fence(request)) return {};
  to_gpu_ = request.to_gpu;
  if (to_gpu_ && !is_get(request)) on_gpu_ = request.remote;
  if (request.kind == RdmaRequest::Kind::atomic && request.atomic.op != AtomicOp::fetch) {
    return post_atomic(request) ? Posted{sizeof(uint64_t), !request.local.empty()} : Posted{};
  }
  // An atomic fetch is a READ. Adding 0 would write the word back, and could undo a signal that a
  // store has just set.
  return post_transfer(request);
}

// At best a queue pair keeps the order of WRITEs to one kind of memory. Behind any others goes a
// flush. Nothing stays behind that, or behind another READ or atomic, unless it is fenced.
bool RdmaConnection::apply_fence(const RdmaRequest& next) {
  if (first_->queue.is_closed()) return false;
  const bool is_ordered = first_->queue.pair().peer_orders_writes();
  if ((!is_ordered || next.to_gpu) && !flush_host(*first_, false)) return false;
  if ((!is_ordered || !next.to_gpu) && !flush_gpu(*first_, false)) return false;
  if (first_->queue.reached(first_->last_fetch)) return true;
  if (first_->quirks.fence_waits_for_reads) {
    first_->queue.solicit(first_->last_fetch);
    return false;
  }
  first_->fenced = true;
  return true;
}

Posted RdmaConnection::post_transfer(const RdmaRequest& request) {
  const size_t size = request.local.size();
  // The CPU copies what is inline, so the short rest of a transfer from a GPU must not be.
  if (!is_get(request) && size <= max_inline_ && !part_) {
    return {post_inline(request.local.data(), size, request.remote) ? size : 0, false};
  }
  if (!part_ && !(part_ = plan_part(request))) return {};
  Posted posted{0, is_get(request) || part_->region != nullptr};
  while (part_) {
    const size_t taken =
        part_->region ? post_in_place(request, posted.size) : post_bounced(request, posted.size);
    if (taken == 0) break;
    posted.size += taken;
    if (part_ && (part_->left -= taken) == 0) part_.reset();
  }
  return posted;
}

// For one transfer. It stays null where the pages cannot be pinned.
std::optional<std::shared_ptr<const MemoryRegion>> RdmaConnection::pin(std::span<std::byte> buffer,
                                                                       bool written) {
  if (!pinned_) {
    pinned_ = std::make_shared<std::shared_ptr<const MemoryRegion>>();
    pinning_.start([&worker = worker_, pinned = pinned_, buffer, written] {
      FirstError().attempt([&] {
        *pinned = make_region(worker.driver, worker.rails, buffer,
                              written ? Access::local : Access::source, Paging::pinned);
      });
    });
  }
  if (pinning_.is_running()) return std::nullopt;
  return std::move(*std::exchange(pinned_, nullptr));
}

// Returns nothing while the buffer is being pinned.
std::optional<RdmaConnection::Part> RdmaConnection::plan_part(const RdmaRequest& request) {
  if (request.copied) return Part{request.local.size(), nullptr, 1, 0};
  auto [size, region, known] =
      worker_.registry.find(request.local.data(), request.local.size(), is_get(request));
  const Rail& rail = worker_.rails.front();
  // For less, a copy is cheaper.
  const bool worth_pinning = !known && size >= rail.settings().zero_copy_threshold;
  if (pinned_ || (worth_pinning && rail.can_pin_private_pages())) {
    // The driver thread makes no connection meanwhile.
    size = std::min(size, 64 * MiB);
    auto pinned = pin(request.local.first(size), is_get(request));
    if (!pinned) return std::nullopt;
    // It may be that of an operation which was dropped after an error.
    region = *pinned && (*pinned)->range().data() == request.local.data() ? *pinned : nullptr;
    if (region) size = std::min(size, region->range().size());
  }
  const size_t rails =
      request.striped ? std::clamp<size_t>(size / smallest_stripe, 1, rails_.size()) : 1;
  return Part{size, std::move(region), rails,
              std::min(round_up(size / rails + 1, cache_line), max_message_)};
}

// These two post one work request, and return its size or 0.
size_t RdmaConnection::post_in_place(const RdmaRequest& request, size_t done) {
  RailQueue& rail = rails_[part_->requests % part_->rails];
  if (!rail.queue.has_room()) return 0;
  ++part_->requests;
  const size_t left = part_->left;
  size_t size = std::min(part_->stripe, left);
  if (!is_get(request)) size = rail.queue.pair().next_write(size);
  // mlx5 has the CPU write so short a remainder, which it cannot in GPU memory.
  constexpr size_t scattered_by_cpu = 64;
  if (left > size && left - size <= scattered_by_cpu) size = std::min(size, left / 2);
  std::shared_ptr<const MemoryRegion> region = part_->region;
  WorkRequest work(opcode_of(request), &request.local[done], size, region->local_key(rail.rail));
  work.at(request.remote.address + done, request.remote.keys[rail.rail]);
  rail.last_buffer = post(rail, work, request.awaited);
  // A symmetric region lasts until the program frees its blocks.
  if (region->access() != Access::symmetric) {
    rail.queue.on_completion({rail.last_buffer, {}, nullptr, std::move(region)});
  }
  return size;
}

size_t RdmaConnection::post_bounced(const RdmaRequest& request, size_t done) {
  BounceRing& ring = worker_.ring;
  SendQueue& queue = first_->queue;
  if (!queue.has_room()) return 0;
  const bool reading = is_get(request);
  const size_t size = std::min({ring.max_loan(), max_message_,
                                reading ? part_->left : queue.pair().next_write(part_->left)});
  std::byte* room = ring.borrow(queue, size);
  if (room == nullptr) return 0;
  const std::span local = request.local.subspan(done, size);
  if (!reading) copy_bytes(local, room);
  WorkRequest work(opcode_of(request), room, size, ring.key());
  work.at(request.remote.address + done, request.remote.keys[0]);
  const Ticket ticket = post(*first_, work, ring.wants_signal() || (reading && request.awaited));
  if (reading) {
    first_->last_buffer = ticket;
    queue.on_completion({ticket, local, room, nullptr});
  }
  worker_.rails.front().counters().add(Counter::bounce_bytes, size);
  return size;
}

bool RdmaConnection::post_atomic(const RdmaRequest& request) {
  const Atomic& atomic = request.atomic;
  void* old = request.local.data();
  switch (atomic.op) {
    case AtomicOp::add:
      return post_nic_atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, request.remote, atomic.operand, 0, old,
                             request.awaited);
    case AtomicOp::compare_swap:
      return post_nic_atomic(IBV_WR_ATOMIC_CMP_AND_SWP, request.remote, atomic.compare,
                             atomic.operand, old, request.awaited);
    default: return advance_swap_loop(request);
  }
}

bool RdmaConnection::post_nic_atomic(ibv_wr_opcode opcode, const RemotePlace& word,
                                     uint64_t compare_or_add, uint64_t swap, void* old,
                                     bool signal) {
  SendQueue& queue = first_->queue;
  const bool fetching = old != nullptr;
  if (fetching && first_->quirks.atomic_waits_for_writes && !queue.reached(first_->last_write())) {
    queue.solicit(first_->last_write());
    return false;
  }
  if (!queue.has_room()) return false;
  std::byte* result = fetching ? worker_.ring.borrow(queue, sizeof swap) : worker_.ring.sink();
  if (result == nullptr) return false;
  WorkRequest request(opcode, result, sizeof swap, worker_.ring.key());
  request.send.wr.atomic = {word.address, compare_or_add, swap,
                            static_cast<uint32_t>(word.keys[0])};
  const Ticket ticket = first_->last_atomic = post(*first_, request, fetching && signal);
  if (fetching) {
    first_->last_buffer = ticket;
    queue.on_completion({ticket, {static_cast<std::byte*>(old), sizeof swap}, result, nullptr});
  }
  return true;
}

// Returns true once a compare-swap has succeeded.
bool RdmaConnection::advance_swap_loop(const RdmaRequest& request) {
  SwapLoop& loop = swap_loop_;
  if (loop.attempt) {
    if (!first_->queue.reached(*loop.attempt)) return false;
    if (loop.seen == loop.guess) {
      std::ranges::copy(bytes_of(loop.seen).first(request.local.size()), request.local.begin());
      loop = {};
      return true;
    }
    loop = {.guess = loop.seen};
  }
  uint64_t wanted = loop.guess;
  execute(request.atomic, &wanted, nullptr);
  if (post_nic_atomic(IBV_WR_ATOMIC_CMP_AND_SWP, request.remote, loop.guess, wanted, &loop.seen,
                      true)) {
    loop.attempt = first_->queue.last();
  }
  return false;
}

// These two return false if there is no room.
bool RdmaConnection::flush_host(RailQueue& rail, bool signal) {
  if (!rail.unflushed) return true;
  if (!rail.queue.has_room()) return false;
  WorkRequest request = read_of_a_byte(rail, flush_words_);
  const QueuePair& pair = rail.queue.pair();
  if (!pair.peer_orders_writes() && pair.peer_has_atomics() && pair.rail().port().has_atomics()) {
    rail.fenced |= !rail.queue.reached(rail.last_atomic);  // one atomic can overtake another
    request.send.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
    request.buffer.length = sizeof(uint64_t);
    request.send.wr.atomic = {flush_words_.address + rail.rail * cache_line, 0, 0,
                              static_cast<uint32_t>(flush_words_.keys[rail.rail])};
  }
  to_gpu_ = false;
  post(rail, request, signal);
  rail.unflushed = false;
  return true;
}

bool RdmaConnection::flush_gpu(RailQueue& rail, bool signal) {
  if (!rail.unflushed_on_gpu) return true;
  if (!rail.queue.has_room()) return false;
  WorkRequest read = read_of_a_byte(rail, on_gpu_);
  post(rail, read, signal);
  rail.unflushed_on_gpu = false;
  return true;
}

bool RdmaConnection::flush(CompletionLevel level, Completion& completion) {
  const bool remote = level == CompletionLevel::remote;
  const auto awaited = [&](const RailQueue& each) {
    return remote ? each.queue.last() : each.last_buffer;
  };
  for (RailQueue& each : rails_) {
    if (remote && !(flush_gpu(each, true) && flush_host(each, true))) return false;
    if (!each.queue.solicit(awaited(each))) return false;
  }
  for (RailQueue& each : rails_) each.queue.count(awaited(each), completion);
  return true;
}

}  // namespace transom::verbs
