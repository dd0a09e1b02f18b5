#include "protocol/link.h"

namespace transom {

// Requests wait while the outbox holds more copies than this.
constexpr size_t request_room = 64 * KiB;

Link::Link(Channel& channel, Owner& owner, const SymmetricMemory& memory, unsigned credits)
    : channel_(channel), owner_(owner), memory_(memory), credits_(credits), awaited_(credits) {
  channel.deliver_to(*this);
}

bool Link::has_room() const {
  return awaited_.size() < credits_ && outbox_.copied() < request_room &&
         awaited_from_gpu_ < gpu_get_window;
}

Link::Ticket Link::request(Header header, std::span<const std::byte> payload,
                           std::span<std::byte> result) {
  append(header, payload, copy_limit);
  ++requested_;
  if (header.wants_reply != 0) {
    const bool from_gpu = header.segment == SegmentId::gpu;
    if (from_gpu) awaited_from_gpu_ += result.size();
    awaited_.push({requested_, result, from_gpu});
    last_asked_ = requested_;
  }
  return requested_;
}

void Link::tell(Header header, std::span<const std::byte> payload) {
  append(header, payload, small_payload);
}

void Link::append(Header header, std::span<const std::byte> payload, size_t limit) {
  header.size = payload.size();
  outbox_.copy(bytes_of(header));
  if (payload.size() <= limit) {
    outbox_.copy(payload);
  } else {
    outbox_.refer(payload);
  }
}

template <class Work>
void Link::guarded(Work&& work) noexcept {
  try {
    if (!cut_) work();
  } catch (const std::exception& error) {
    owner_.lost(error.what());
  }
}

void Link::flush() noexcept {
  if (outbox_.empty() || blocked_) return;
  guarded([&] {
    outbox_.flush(channel_);
    blocked_ = !outbox_.empty();
    sent_.store(outbox_.sent(), std::memory_order_release);
  });
}

void Link::writable() {
  blocked_ = false;
  flush();
}

void Link::cut() noexcept {
  cut_ = true;
  channel_.cut();
}

void Link::receive(std::span<const std::byte> bytes) {
  ++heard_;
  guarded([&] { reader_.feed(bytes); });
  flush();
}

void Link::landed(size_t size) {
  ++heard_;
  guarded([&] { reader_.landed(size); });
  flush();
}

void Link::noticed(uint32_t notice) {
  guarded([&] { owner_.take_notice(FragmentId{notice}); });
}

std::byte* Link::destination(const Header& header) {
  if (header.kind == Kind::put) {
    std::byte* place = resolve(header, header.size, true);
    if (header.segment == SegmentId::gpu) {
      gpu_destination_ = place;
      return nullptr;
    }
    settle_gpu();
    // The origin's fence is only the order of its frames. Pairs with the acquire load of a wait.
    release_fence();
    return place;
  }
  if (awaited_.empty() || awaited_.front().ticket != header.subject) {
    fail("it answered request ", header.subject, " out of turn");
  }
  const std::span<std::byte> result = awaited_.front().result;
  if (header.size != result.size() && (header.size != 0 || header.status == Status::ok)) {
    fail("it answered with ", header.size, " bytes where ", result.size(), " are due");
  }
  return result.data();
}

void Link::spill(std::span<const std::byte> bytes) {
  if (gpu_destination_ == nullptr) return;
  if (!gpu_failures_) gpu_failures_ = owner_.gpu_port().failures();
  owner_.gpu_port().write(gpu_destination_, bytes);
  gpu_destination_ += bytes.size();
}

// Requests take effect in order, so whatever follows puts to the GPU waits for their copies.
void Link::settle_gpu() {
  if (!gpu_failures_) [[likely]] {
    return;
  }
  GpuPort& port = owner_.gpu_port();
  port.settle();
  if (port.failures() != *gpu_failures_) refusal_ = Status::copy_failed;
  gpu_failures_.reset();
}

std::span<const std::byte> Link::read_gpu(std::span<const std::byte> from) {
  if (from.size() > max_gpu_get) fail("it asked for ", from.size(), " bytes of GPU memory at once");
  room_for_gpu_gets_ = gpu_get_window + max_gpu_get;
  const std::span<const std::byte> data = owner_.gpu_port().read(from);
  if (data.size() != from.size()) refusal_ = Status::copy_failed;
  return data;
}

bool Link::take(const Header& header, std::span<const std::byte> payload) {
  if (header.kind < Kind::reply) {
    serve(header, payload);
  } else if (header.kind == Kind::reply) {
    take_reply(header);
  } else if (header.kind >= Kind::note) {
    owner_.take_word(header.kind, payload);
  } else {
    owner_.take_rendezvous(header, payload);
  }
  // A peer that keeps to its credits cannot make us hold more than this.
  constexpr size_t frame = sizeof(Header) + small_payload;
  if (outbox_.copied() >
      request_room + copy_limit + room_for_gpu_gets_ + frame * (credits_ + max_staging_depth)) {
    fail("it makes requests faster than it reads the replies");
  }
  return !cut_;
}

void Link::take_reply(const Header& header) {
  if (awaited_.front().from_gpu) awaited_from_gpu_ -= awaited_.front().result.size();
  awaited_.pop();
  if (header.status != Status::ok) {
    refusals_.push_back({answered() + 1, header.subject, header.status});
    refusal_count_.store(refusals_.size(), std::memory_order_relaxed);
  }
  answered_.store(header.subject, std::memory_order_release);
}

void Link::serve(const Header& header, std::span<const std::byte> payload) {
  std::array<std::byte, small_payload> scratch;
  std::span<const std::byte> result;
  if (std::exchange(gpu_destination_, nullptr) != nullptr) owner_.gpu_port().launch();
  if (header.kind != Kind::put || header.wants_reply != 0) settle_gpu();
  if (header.kind == Kind::get) {
    result = serve_get(header, body_of<uint64_t>(payload), scratch.data());
  } else if (header.kind == Kind::atomic) {
    result = serve_atomic(header, body_of<AtomicBody>(payload), scratch.data());
  } else if (header.kind == Kind::call) {
    scratch.fill({});
    owner_.answer_call(payload, scratch);
    result = scratch;
  }
  if (served_++ == 0) owner_.expect_traffic();
  if (header.wants_reply == 0) return;
  const Status status = std::exchange(refusal_, Status::ok);
  const bool from_gpu = header.segment == SegmentId::gpu;
  append({.kind = Kind::reply, .status = status, .subject = served_}, result,
         from_gpu ? max_gpu_get : small_payload);
  if (from_gpu && result.size() == max_gpu_get) flush();  // it travels while the next is copied
}

std::span<const std::byte> Link::serve_get(const Header& header, uint64_t size,
                                           std::byte* scratch) {
  if (size > max_payload) fail("it asked for a frame of ", size, " bytes");
  const std::byte* data = resolve(header, size, false);
  if (data == nullptr) return {};
  if (header.segment == SegmentId::gpu) return read_gpu({data, size});
  if (size > small_payload) return {data, size};
  load_bytes(scratch, data, size);
  return {scratch, size};
}

std::span<const std::byte> Link::serve_atomic(const Header& header, const AtomicBody& body,
                                              std::byte* scratch) {
  if (body.op > static_cast<uint32_t>(AtomicOp::bit_xor) || (body.width != 4 && body.width != 8) ||
      header.subject % body.width != 0 || header.segment == SegmentId::gpu) {
    fail("it asked for an atomic operation that does not exist");
  }
  const Atomic atomic{static_cast<AtomicOp>(body.op), static_cast<uint8_t>(body.width),
                      body.operand, body.compare};
  std::byte* word = resolve(header, body.width, atomic.op != AtomicOp::fetch);
  if (word == nullptr) return {};
  execute(atomic, word, scratch);
  return {scratch, body.width};
}

std::byte* Link::resolve(const Header& header, uint64_t size, bool write) {
  std::byte* place = memory_.resolve(header.address(), size, write);
  if (place == nullptr) refusal_ = Status::bad_range;
  return place;
}

}  // namespace transom
