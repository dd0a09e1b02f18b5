#include "protocol/message_stream.h"
#include "protocol/gpu_staging.h"

namespace transom {

// Requests wait while the send buffer holds more copies than this.
constexpr size_t request_room = 64 * KiB;

MessageStream::MessageStream(Worker& worker, ConnectionOptions options, Owner& owner,
                             const SymmetricMemory& memory, unsigned credits)
    : owner_(owner),
      memory_(memory),
      credits_(credits),
      awaited_(credits),
      connection_(worker.open(*this, std::move(options))) {}

bool MessageStream::has_room_for(const Batch& batch) const {
  return !closed_ && awaited_.size() + batch.replies_.size() <= credits_ &&
         send_buffer_.copied() < request_room && awaited_from_gpu_ < gpu_get_window;
}

bool MessageStream::submit(Batch& batch, Sender& sender) {
  if (!has_room_for(batch)) return false;
  const bool all_answered = answered() >= sender.last;
  const bool gpu_answered = batch.touches_gpu_ && answered() >= sender.last_to_gpu;
  if (all_answered || gpu_answered) match_refusals(sender);
  if (all_answered) sender.first = requested_ + 1;
  if (gpu_answered) sender.first_to_gpu = requested_ + 1;
  for (Batch::Reply reply : batch.replies_) {
    sender.last_asked = reply.request += requested_;
    if (!reply.result.empty()) sender.last_result = reply.request;
    awaited_.push(reply);
  }
  awaited_from_gpu_ += batch.bytes_from_gpu_;
  sender.last = requested_ += batch.requests_;
  if (batch.touches_gpu_) sender.last_to_gpu = sender.last;

  send_buffer_.copy(batch.frames_);
  if (!batch.large_data_.empty()) {
    send_buffer_.refer(batch.large_data_);
    sender.last_source = send_buffer_.end();
  }
  batch.clear();
  flush();
  return true;
}

void MessageStream::match_refusals(Sender& sender) const {
  for (const Refusal& refusal : std::span(refusals_).subspan(sender.refusals_seen)) {
    // A failed GPU copy is matched against GPU requests only. A barrier's put gets no reply, so a
    // sender's whole range may span the requests of another.
    const bool of_gpu = refusal.status == Status::copy_failed;
    if (refusal.first <= (of_gpu ? sender.last_to_gpu : sender.last) &&
        refusal.last >= (of_gpu ? sender.first_to_gpu : sender.first)) {
      sender.refusal = refusal.status;
    }
  }
  sender.refusals_seen = refusals_.size();
}

Status MessageStream::take_refusal(Sender& sender) const {
  match_refusals(sender);
  return std::exchange(sender.refusal, Status::ok);
}

void MessageStream::send(Header header, std::span<const std::byte> payload) noexcept {
  guarded([&] { append(header, payload, small_payload); });
  flush();
}

void MessageStream::append(Header header, std::span<const std::byte> payload, size_t limit) {
  header.size = payload.size();
  send_buffer_.copy(bytes_of(header));
  if (payload.size() <= limit) {
    send_buffer_.copy(payload);
  } else {
    send_buffer_.refer(payload);
  }
}

template <class Work>
void MessageStream::guarded(Work&& work) noexcept {
  try {
    if (!closed_) work();
  } catch (const LocalError& error) {
    owner_.lost(error.what(), Fault::local);
  } catch (const Error& error) {
    owner_.lost(error.what(), Fault::remote);
  } catch (const std::exception& error) {
    owner_.lost(error.what(), Fault::local);
  }
}

void MessageStream::flush() noexcept {
  if (send_buffer_.empty() || blocked_) return;
  guarded([&] {
    send_buffer_.flush(*connection_);
    blocked_ = !send_buffer_.empty();
    sent_.store(send_buffer_.sent(), std::memory_order_release);
  });
}

void MessageStream::writable() {
  blocked_ = false;
  flush();
}

void MessageStream::close() noexcept {
  closed_ = true;
  connection_->close(Connection::Closing::by_polling);
}

void MessageStream::receive(std::span<const std::byte> bytes) {
  ++heard_;
  guarded([&] { reader_.feed(bytes); });
  flush();
}

void MessageStream::landed(size_t size) {
  ++heard_;
  guarded([&] { reader_.landed(size); });
  flush();
}

void MessageStream::noticed(uint32_t notice) {
  guarded([&] { owner_.take_notice(FragmentId{notice}); });
}

std::byte* MessageStream::destination(const Header& header) {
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
  if (awaited_.empty() || awaited_.front().request != header.subject) {
    fail("it answered request ", header.subject, " out of turn");
  }
  const std::span<std::byte> result = awaited_.front().result;
  if (header.size != result.size() && (header.size != 0 || header.status == Status::ok)) {
    fail("it answered with ", header.size, " bytes where ", result.size(), " are due");
  }
  return result.data();
}

void MessageStream::spill(std::span<const std::byte> bytes) {
  if (gpu_destination_ == nullptr) return;
  if (!gpu_failures_) gpu_failures_ = owner_.gpu_staging().failures();
  owner_.gpu_staging().write(gpu_destination_, bytes);
  gpu_destination_ += bytes.size();
}

// Requests take effect in order, so whatever follows puts to the GPU waits for their copies.
void MessageStream::settle_gpu() {
  if (!gpu_failures_) [[likely]] {
    return;
  }
  GpuStaging& staging = owner_.gpu_staging();
  staging.settle();
  if (staging.failures() != *gpu_failures_) refusal_ = Status::copy_failed;
  gpu_failures_.reset();
}

std::span<const std::byte> MessageStream::read_gpu(std::span<const std::byte> from) {
  if (from.size() > max_gpu_get) fail("it asked for ", from.size(), " bytes of GPU memory at once");
  room_for_gpu_gets_ = gpu_get_window + 2 * max_gpu_get;
  const std::span<const std::byte> data = owner_.gpu_staging().read(from);
  if (data.size() != from.size()) refusal_ = Status::copy_failed;
  return data;
}

bool MessageStream::take(const Header& header, std::span<const std::byte> payload) {
  if (header.kind < Kind::reply) {
    serve(header, payload);
  } else if (header.kind == Kind::reply) {
    take_reply(header);
  } else if (header.kind == Kind::control) {
    owner_.take_control(payload);
  } else {
    owner_.take_rendezvous(header, payload);
  }
  // A peer that keeps to its credits cannot make us hold more than this.
  constexpr size_t frame = sizeof(Header) + small_payload;
  if (send_buffer_.copied() > request_room + Batch::enough + 2 * Batch::copy_limit +
                                  room_for_gpu_gets_ + frame * (credits_ + max_staging_depth)) {
    fail("it makes requests faster than it reads the replies");
  }
  return !closed_;
}

void MessageStream::take_reply(const Header& header) {
  if (awaited_.front().from_gpu) awaited_from_gpu_ -= awaited_.front().result.size();
  awaited_.pop();
  if (header.status != Status::ok) {
    refusals_.push_back({answered() + 1, header.subject, header.status});
    refusal_count_.store(refusals_.size(), std::memory_order_relaxed);
  }
  answered_.store(header.subject, std::memory_order_release);
}

void MessageStream::serve(const Header& header, std::span<const std::byte> payload) {
  std::array<std::byte, small_payload> scratch;
  std::span<const std::byte> result;
  if (std::exchange(gpu_destination_, nullptr) != nullptr) owner_.gpu_staging().launch();
  if (header.kind != Kind::put || header.wants_reply != 0) settle_gpu();
  if (header.kind == Kind::get) {
    result = serve_get(header, body_of<uint64_t>(payload), scratch.data());
  } else if (header.kind == Kind::atomic) {
    result = serve_atomic(header, body_of<AtomicBody>(payload), scratch.data());
  }
  if (served_++ == 0) owner_.expect_traffic();
  if (header.wants_reply == 0) return;
  const Status status = std::exchange(refusal_, Status::ok);
  const bool from_gpu = header.segment == SegmentId::gpu;
  append({.kind = Kind::reply, .status = status, .subject = served_}, result,
         from_gpu ? max_gpu_get : small_payload);
  if (from_gpu && result.size() == max_gpu_get) flush();  // it travels while the next is copied
}

std::span<const std::byte> MessageStream::serve_get(const Header& header, uint64_t size,
                                                    std::byte* scratch) {
  if (size > max_payload) fail("it asked for a frame of ", size, " bytes");
  const std::byte* data = resolve(header, size, false);
  if (data == nullptr) return {};
  if (header.segment == SegmentId::gpu) return read_gpu({data, size});
  if (size > small_payload) return {data, size};
  load_bytes(scratch, data, size);
  return {scratch, size};
}

std::span<const std::byte> MessageStream::serve_atomic(const Header& header, const AtomicBody& body,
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

std::byte* MessageStream::resolve(const Header& header, uint64_t size, bool write) {
  std::byte* place = memory_.resolve(header.address(), size, write);
  if (place == nullptr) refusal_ = Status::bad_range;
  return place;
}

}  // namespace transom
