#include "rma/endpoint.h"

#include <algorithm>

namespace transom {

using OperationKind = RemoteOperation::Kind;

// A blocking put that is sent in place waits for a round trip, which takes longer than such a copy.
constexpr size_t longest_copied_put = 8 * KiB;

Endpoint::Endpoint(const EndpointServices& services, LazyWorker& worker, Peer& peer,
                   Batch** open_entry, Endpoint* relay, const HostMap& host_map)
    : services_(services),
      worker_(worker),
      peer_(peer),
      batch_(peer.batch_memory()),
      open_entry_(open_entry) {
  // A neighbour's private globals need its CPU only for atomics.
  batch_.takes_transfers = !host_map.share_memory(host_map.pe(), peer.pe());
  batch_.takes_globals = host_map.same_executable(peer.pe());
  if (!services.routes.is_large()) {
    direct_ = Direct::uncounted;
    has_rdma_ = services.networks.carrier(peer.pe()) == Carrier::verbs;
  }
  if (relay != nullptr) relay->begin(relay_flush_.emplace(Flush{}), CompletionLevel::remote);
}

// The queue.

bool Endpoint::start(RemoteOperation operation) {
  close_batch();
  if (has_relayed_ && !services_.routes.relays() && is_settled()) [[unlikely]] {
    has_relayed_ = false;  // so that this peer's failure can no longer be taken for another's
  }
  ++started_;
  if (direct_ != Direct::uncounted && operation.needs_nic) [[unlikely]] {
    direct_ = Direct::uncounted;
    allow_rdma();
  }
  if (operation.quiet_awaits == QuietAwaits::write) last_write_ = started_;
  if (operation.quiet_awaits == QuietAwaits::result) last_result_ = started_;
  operation.follows_fence = std::exchange(fence_is_due_, false);
  // The specification lets operations to one place overtake each other. But a loop that stores to
  // one place counts on its last store, so a change of way in either direction keeps the order.
  const bool had_bypassed_rdma = bypassed_rdma_;
  operation.by_message = chooses_message(operation);
  operation.follows_fence |= bypassed_rdma_ && !had_bypassed_rdma;
  holds_buffer_ = last_was_batched_ = false;
  if (queue_.empty() && blocking_flushes_.empty() && post(operation)) return !holds_buffer_;
  queue_.push_back(operation);
  return false;
}

bool Endpoint::advance() {
  if (peer_.health().failed()) {
    abandon();
    return false;
  }
  const uint64_t before = posts_;
  while (!queue_.empty() && passes_flushes() && post(queue_.front())) queue_.pop_front();
  if (has_lost_relay()) [[unlikely]] {
    leave_stream();
  }
  if (batch_is_due_ || posts_ != before) send_batch();
  return posts_ != before;
}

// Whether the first of the queue may go. The owner of a flush before it may be waiting for
// something else, even for that operation, so this advances the flush too.
bool Endpoint::passes_flushes() {
  while (!blocking_flushes_.empty() &&
         blocking_flushes_.front()->last_operation <= started_ - queue_.size()) {
    Flush& flush = *blocking_flushes_.front();
    complete(flush);
    if (flush.blocks_queue) return false;
  }
  return true;
}

// Returns true if it has posted or dropped the whole operation, which otherwise describes the rest.
bool Endpoint::post(RemoteOperation& operation) try {
  if (relay_flush_ && !passes_relay()) [[unlikely]] {
    return false;
  }
  if (std::exchange(operation.follows_fence, false)) {
    ways_before_fence_ = unfinished_ways_;
    rdma_fence_is_due_ = (unfinished_ways_ & rdma) != 0;
  }
  for (;;) {
    // An RDMA connection expects the rest of what it has begun.
    const bool may_drop = !std::exchange(rdma_is_full_, false) || peer_.health().failed();
    if (may_drop && has_error()) return true;
    const std::optional<Route> route = route_of(operation);
    if (!route || !passes_fence(route->way)) return false;
    // passes_fence() may just have learnt that the peer refused the data before this operation.
    if (may_drop && has_error()) return true;
    const std::optional<size_t> size = route->way == message ? post_message(operation, route->size)
                                       : route->way == rendezvous
                                           ? post_rendezvous(operation, route->size)
                                           : post_rdma(operation, *route);
    if (!size) return false;
    unfinished_ways_ |= route->way;
    ++posts_;
    if ((operation.size -= *size) == 0) return true;
    const Blocks& blocks = operation.blocks;
    const bool put = operation.kind == OperationKind::put_blocks;
    const bool strided = put || operation.kind == OperationKind::get_blocks;
    operation.local += *size * (strided ? blocks.local_stride(put) : 1);
    operation.remote.offset += *size * (strided ? blocks.remote_stride(put) : 1);
  }
} catch (const Error& error) {
  add_error(error.what());
  return true;
}

// Choosing a way.

// Whether it travels in a message even if RDMA reaches its place.
bool Endpoint::chooses_message(const RemoteOperation& operation) {
  if (relayed::is_marked(operation.remote.segment)) [[unlikely]] {
    bypassed_rdma_ |= has_rdma_ && operation.urgency == Urgency::bulk;
    return has_relayed_ = true;
  }
  if (operation.kind >= OperationKind::put_blocks) return bypassed_rdma_ = has_rdma_;
  if (!has_rdma_ || operation.size > small_payload || operation.remote.segment == SegmentId::gpu) {
    return false;
  }
  if (operation.kind != OperationKind::put && operation.kind != OperationKind::get &&
      services_.networks.nic_may_execute(operation.remote, operation.atomic)) {
    return false;
  }
  if (operation.urgency == Urgency::bulk) return bypassed_rdma_ = true;
  if (operation.kind == OperationKind::atomic) return true;
  // It follows earlier messages until those have arrived, unless a fence flushes all ways anyway.
  if (!bypassed_rdma_ || (operation.follows_fence && unfinished_ways_ != message)) {
    return bypassed_rdma_ = false;
  }
  return bypassed_rdma_ = !queue_.empty() || !batch_.empty() ||
                          (stream_ != nullptr && stream_->answered() < sender_.last);
}

bool Endpoint::joins_burst(uint64_t number) {
  constexpr unsigned enough = 5;
  if (std::exchange(burst_, number) != number) operations_in_burst_ = 0;
  operations_in_burst_ = std::min(operations_in_burst_ + 1, enough);
  return operations_in_burst_ == enough;
}

std::optional<Endpoint::Route> Endpoint::route_of(const RemoteOperation& operation) {
  if (operation.by_message) return Route{message, operation.size};
  const bool atomic = operation.kind == OperationKind::atomic;
  const std::optional<bool> may_use_rdma =
      atomic ? nic_executes(operation.remote, operation.atomic) : has_rdma_;
  if (!may_use_rdma) return std::nullopt;
  if (!*may_use_rdma) return Route{message, operation.size};

  const std::optional<RemoteRange> range = range_in_piece(operation.remote, operation.size);
  if (!range) return std::nullopt;
  if (range->by_rdma) {
    const Capabilities& nic = services_.networks.transport()->capabilities();
    const bool striped = rdma_->limits().rails > 1 && range->size >= nic.smallest_striped;
    return Route{striped ? striped_rdma : rdma, range->size,
                 latest_piece_.place + (operation.remote.offset - latest_piece_.begin)};
  }
  if (atomic) {
    fail("this context has no queue pair to ", peer_.name(), ", whose NIC executes this word's ",
         "atomics; raise ulimit -l, use fewer contexts, or set TRANSOM_ATOMICS=cpu");
  }
  const Settings& settings = services_.settings;
  const bool large = operation.kind != OperationKind::set_signal && has_rdma_ &&
                     services_.routes.is_linked(peer_.pe()) &&
                     settings.rendezvous != RendezvousScheme::copy &&
                     range->size >= settings.rendezvous_threshold;
  if (large && !connect_stream(operation)) return std::nullopt;
  return Route{large && stream_is_nic_ ? rendezvous : message, range->size};
}

std::optional<bool> Endpoint::nic_executes(Address word, const Atomic& atomic) {
  if (!services_.networks.nic_may_execute(word, atomic)) return false;
  const Piece* piece = piece_at(word);
  return piece != nullptr ? std::optional(piece->registered != 0) : std::nullopt;
}

std::optional<RemoteRange> Endpoint::range_at(Address address, size_t size) {
  return has_rdma_ ? range_in_piece(address, size) : RemoteRange{size, false};
}

std::optional<RemoteRange> Endpoint::range_in_piece(Address address, size_t size) {
  const Piece* piece = piece_at(address);
  if (piece == nullptr) return std::nullopt;
  const std::optional<bool> by_rdma = piece->registered != 0 ? connect_rdma() : false;
  if (!by_rdma) return std::nullopt;
  return RemoteRange{std::min(size, piece->end - address.offset), *by_rdma};
}

const Piece* Endpoint::piece_at(Address address) {
  if (const uint64_t generation = services_.keys.generation(); generation != keys_generation_)
      [[unlikely]] {
    keys_generation_ = generation;
    latest_piece_ = {};
    pieces_.clear();
  }
  if (latest_piece_.contains(address)) [[likely]] {
    return &latest_piece_;
  }
  auto known =
      std::ranges::find_if(pieces_, [&](const Piece& one) { return one.contains(address); });
  if (known == pieces_.end()) {
    peer_.health().check();
    const ProgressEngine::Access access(services_.engine, std::try_to_lock);
    const std::optional<Piece> piece = access ? services_.keys.find(peer_, address) : std::nullopt;
    if (!piece) return nullptr;
    known = pieces_.insert(known, *piece);
  }
  return &(latest_piece_ = *known);
}

// Ordering.

void Endpoint::fence() {
  close_batch();
  fence_is_due_ = true;
}

bool Endpoint::passes_fence(Way way) {
  const bool keeps_order = ways_before_fence_ == way && (way == message || way == rdma);
  if (!fence_flush_ && (ways_before_fence_ == 0 || keeps_order)) [[likely]] {
    return true;
  }
  return complete_posted();
}

// Returns whether all that has been posted is complete at the peer. It waits for nothing queued.
bool Endpoint::complete_posted() {
  if (!fence_flush_) fence_flush_ = Flush{.endpoint = this};
  if (!complete(*fence_flush_)) return false;
  fence_flush_.reset();
  return true;
}

// The three ways. Each returns how many bytes or blocks it has taken, or nothing if it has no room.

std::optional<size_t> Endpoint::post_rdma(RemoteOperation& operation, const Route& route) {
  const bool atomic = operation.kind == OperationKind::atomic;
  const bool word = operation.kind == OperationKind::set_signal;
  std::byte* local = word ? writable_bytes_of(operation.atomic.operand).data() : operation.local;
  const bool is_copied = operation.kind == OperationKind::put && operation.blocking &&
                         operation.size <= longest_copied_put && !operation.local_on_gpu;
  const Posted posted =
      rdma_->post({.kind = atomic                                 ? RdmaRequest::Kind::atomic
                           : operation.kind == OperationKind::get ? RdmaRequest::Kind::get
                                                                  : RdmaRequest::Kind::put,
                   .local = {local, local != nullptr ? route.size : 0},
                   .remote = route.place,
                   .atomic = operation.atomic,
                   .fenced = rdma_fence_is_due_,
                   .striped = route.way == striped_rdma,
                   .awaited = operation.blocking,
                   .copied = atomic || word || is_copied,
                   .to_gpu = operation.remote.segment == SegmentId::gpu});
  rdma_is_full_ = posted.size < route.size;
  if (posted.size == 0) return std::nullopt;
  rdma_fence_is_due_ = false;
  holds_buffer_ |= posted.holds_buffer;
  return posted.size;
}

std::optional<size_t> Endpoint::post_rendezvous(const RemoteOperation& operation, size_t size) {
  if (!transfers_.has_room()) return std::nullopt;
  const ProgressEngine::Access access(services_.engine, std::try_to_lock);
  if (!access || peer_.health().failed()) return std::nullopt;
  services_.peers.rendezvous().origin.enqueue({&peer_,
                                               &transfers_,
                                               operation.kind == OperationKind::put,
                                               {operation.local, size},
                                               operation.remote});
  services_.engine.request_poll();
  holds_buffer_ = true;
  return size;
}

std::optional<size_t> Endpoint::post_message(const RemoteOperation& operation, size_t size) {
  if (!connect_stream(operation)) return std::nullopt;
  // Otherwise no reply might ever tell that the relay is no longer needed for it.
  if ((has_relayed_ || needs_third_pe()) && operation.quiet_awaits != QuietAwaits::write) {
    batch_.ask_for_reply();
  }
  std::optional<size_t> taken = add_to_batch(operation, size);
  if (!taken && send_batch()) taken = add_to_batch(operation, size);
  if (!taken) return std::nullopt;
  last_was_batched_ = operation.size <= Batch::copy_limit;
  if (batch_.full() || (operation.urgency == Urgency::now && *taken == operation.size))
    send_batch();
  return taken;
}

std::optional<size_t> Endpoint::add_to_batch(const RemoteOperation& operation, size_t size) {
  const Address remote =
      path_ == Path::relay
          ? relayed::address(operation.remote, services_.routes.bias_of(peer_.pe()))
          : operation.remote;
  const std::span local(operation.local, operation.local != nullptr ? size : 0);
  Blocks blocks = operation.blocks;
  blocks.count = size;
  bool holds_buffer = operation.local != nullptr;
  switch (operation.kind) {
    case OperationKind::put:
      size = batch_.put(remote, local);
      holds_buffer = size > Batch::copy_limit;
      break;
    case OperationKind::set_signal:
      size = batch_.put(remote, bytes_of(operation.atomic.operand));
      break;
    case OperationKind::get: size = batch_.get(local, remote); break;
    case OperationKind::atomic:
      size = batch_.atomic(remote, operation.atomic, operation.local);
      break;
    case OperationKind::put_blocks:
      size = batch_.put_blocks(remote, operation.local, blocks);
      holds_buffer = false;
      break;
    case OperationKind::get_blocks:
      size = batch_.get_blocks(operation.local, remote, blocks);
      break;
    case OperationKind::items:
      return batch_.items(remote.offset, local) ? std::optional(size) : std::nullopt;
  }
  if (size == 0) return std::nullopt;
  holds_buffer_ |= holds_buffer;
  return size;
}

// The batch.

// Returns whether all that it held has gone.
bool Endpoint::send_batch() {
  if (!(batch_is_due_ = !batch_.empty())) return true;
  if (stream_ == nullptr) [[unlikely]] {
    batch_.mark_sent(batch_.unsent());  // an append that crossed the loss of a relay
    return true;
  }
  if (bypassed_rdma_ || (flushes_each_batch_ && batches_sent_ == batches_at_flush_)) {
    batch_.ask_for_reply();
  }
  std::optional<ProgressEngine::Access> access;
  if (!owns_stream_ && !access.emplace(services_.engine, std::try_to_lock)) return false;
  const Batch::Part part = batch_.unsent();
  if (!stream_->submit(part, sender_)) return false;
  access.reset();
  if (services_.counters.enabled()) {
    services_.counters.add(Counter::messages, std::max<size_t>(part.count_requests(), 1));
  }
  batch_.mark_sent(part);
  ++batches_sent_;
  batch_is_due_ = false;
  if (open_batch_ == nullptr) batch_.release_if_memory_is_short();
  return true;
}

bool Endpoint::open_batch() {
  close_batch();
  if (!last_was_batched_ || stream_ == nullptr || must_leave_relay() ||
      bypassed_rdma_ != has_rdma_ || !queue_.empty() || !blocking_flushes_.empty() || has_error() ||
      (!batch_.open() && !(send_batch() && batch_.open()))) {
    return false;
  }
  last_write_ = started_;
  open_batch_ = &batch_;
  if (open_entry_ != nullptr && path_ != Path::relay) *open_entry_ = &batch_;
  return watches_batch_ = true;
}

void Endpoint::close_batch() {
  if (std::exchange(open_batch_, nullptr) == nullptr) return;
  if (open_entry_ != nullptr) *open_entry_ = nullptr;
  watches_batch_ = false;
  if (batch_.empty()) batch_.release_if_memory_is_short();
}

}  // namespace transom
