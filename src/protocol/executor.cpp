#include "protocol/executor.h"

#include "base/blocks.h"
#include "protocol/gpu_staging.h"
#include "protocol/word_requests.h"

namespace transom {

Executor::Executor(const StreamResources& resources, int pe, SendBuffer& answers, GpuStaging* gpu)
    : resources_(resources), pe_(pe), answers_(answers), gpu_(gpu) {}

size_t Executor::take_words(std::span<const std::byte> bytes) {
  settle_gpu();
  const auto first = load_unaligned<WordRequest>(bytes.data());
  const WordRequest::Code code = first.code();
  if (first.segment() == SegmentId::gpu) fail("it asked for an atomic operation on GPU memory");
  if (code.fetches()) make_room(max_word);
  std::span<const std::byte> rest = bytes;
  const bool writes = code.op() != AtomicOp::fetch;
  if (relayed::is_marked(first.segment())) {
    execute_words(rest, resources_.memory.resolve_on_host(first.segment(), writes), room_);
  } else {
    execute_words(rest, resources_.memory.resolve(first.segment(), writes), room_);
  }
  if (rest.size() < bytes.size()) return bytes.size() - rest.size();
  refusal_ = Status::bad_range;
  if (code.fetches()) skip_results(code.width());
  return code.size();
}

bool Executor::take(const Header& header, std::span<const std::byte> payload) {
  execute(header, payload);
  return true;
}

inline void Executor::execute(const Header& header, std::span<const std::byte> payload) {
  if (header.kind == Kind::put) return put(header, payload);
  if (header.kind == Kind::end_of_batch) return end_batch(header.wants_reply != 0);
  settle_gpu();
  if (header.kind == Kind::get) return get(header, body_of<uint64_t>(payload));
  if (header.kind != Kind::items) return move_blocks(header, payload);
  copy_bytes(payload, destination(header));
  finish(header);
}

void Executor::put(const Header& header, std::span<const std::byte> data) {
  if (std::byte* to = destination(header)) return store_bytes(to, data.data(), data.size());
  spill(header, data);
  finish(header);
}

std::byte* Executor::destination(const Header& header) {
  if (header.kind == Kind::items) {
    items_ = resources_.mailbox.reserve(header.subject, header.size);
    return items_.bytes.get();
  }
  std::byte* place = resolve(header.address(), header.size, true);
  if (header.segment == SegmentId::gpu) {
    gpu_destination_ = place;
    return nullptr;
  }
  settle_gpu();
  // The origin relies on the order of its requests to fence them, so earlier stores must be
  // visible first. Pairs with the acquire load of a wait.
  release_fence();
  return place;
}

void Executor::spill(const Header& /*header*/, std::span<const std::byte> bytes) {
  if (gpu_destination_ == nullptr || bytes.empty()) return;
  if (!gpu_failures_) gpu_failures_ = gpu_->failures();
  gpu_->write(gpu_destination_, bytes);
  gpu_destination_ += bytes.size();
}

bool Executor::finish(const Header& header) {
  if (header.kind == Kind::items) {
    resources_.mailbox.deliver({header.subject, pe_, std::move(items_)});
  } else if (std::exchange(gpu_destination_, nullptr) != nullptr && gpu_failures_) {
    gpu_->launch();
  }
  return true;
}

Status Executor::settle() {
  settle_gpu();
  send_results();
  return std::exchange(refusal_, Status::ok);
}

// Requests take effect in order, so whatever follows puts to the GPU waits for their copies.
inline void Executor::settle_gpu() {
  if (!gpu_failures_) [[likely]] {
    return;
  }
  gpu_->settle();
  if (gpu_->failures() != *gpu_failures_) refusal_ = Status::copy_failed;
  gpu_failures_.reset();
}

void Executor::get(const Header& header, uint64_t size) {
  const bool on_gpu = header.segment == SegmentId::gpu;
  if (size == 0 || size > (on_gpu ? max_gpu_get : max_payload)) {
    fail("it asked for a frame of ", size, " bytes");
  }
  const std::byte* data = resolve(header.address(), size, false);
  if (data == nullptr) return skip_results(size);
  if (on_gpu) {
    const std::span<const std::byte> copy = gpu_->read({data, size});
    if (copy.size() == size) return copy_bytes(copy, take_room(size));
    refusal_ = Status::copy_failed;
    return skip_results(size);
  }
  if (size <= small_payload) return load_bytes(take_room(size), data, size);
  send_results();
  answers_.copy(bytes_of(Header{.kind = Kind::results, .size = static_cast<uint32_t>(size)}));
  answers_.refer({data, size});
}

void Executor::move_blocks(const Header& header, std::span<const std::byte> payload) {
  const bool put = header.kind == Kind::put_blocks;
  const auto body = body_of<BlocksBody>(
      put ? payload.first(std::min(payload.size(), sizeof(BlocksBody))) : payload);
  const std::span data = payload.subspan(sizeof body);
  const uint64_t size = uint64_t{body.size} * body.count;
  uint64_t extent = 0;
  if (size == 0 || (put ? size != data.size() : size > max_blocks_result) ||
      header.segment == SegmentId::gpu ||
      __builtin_mul_overflow(body.stride, body.count - 1, &extent) ||
      __builtin_add_overflow(extent, body.size, &extent)) {
    fail("it asked for a strided transfer that does not exist");
  }
  std::byte* first = resolve(header.address(), extent, put);
  if (first == nullptr) return put ? void() : skip_results(size);
  if (put) {
    release_fence();  // as in destination()
    copy_blocks(first, data.data(), {body.stride, body.size, body.size, body.count});
  } else {
    copy_blocks(take_room(size), first, {body.size, body.stride, body.size, body.count});
    acquire_fence();  // as in load_bytes()
  }
}

void Executor::end_batch(bool wants_reply) {
  ++batches_;
  if (!wants_reply) return;
  const Status status = settle();
  answers_.copy(bytes_of(Header{.kind = Kind::reply, .status = status, .subject = batches_}));
}

inline std::byte* Executor::resolve(Address address, uint64_t size, bool write) {
  const bool reaches = address.segment != SegmentId::gpu || gpu_ != nullptr;
  std::byte* place = reaches ? resources_.memory.resolve(address, size, write) : nullptr;
  if (place == nullptr) refusal_ = Status::bad_range;
  return place;
}

// Lone results get a small buffer. Those that outgrow it get a large one.
void Executor::make_room(size_t size) {
  if (room_.size() >= size) return;
  BatchMemory& memory = resources_.batch_memory;
  const bool outgrown = room_.data() != unsent_results_;
  send_results();
  results_ = memory.take(size, outgrown ? memory.share() : 0);
  room_ = {unsent_results_ = results_.bytes.get(), results_.size};
}

std::byte* Executor::take_room(size_t size) {
  make_room(size);
  return std::exchange(room_, room_.subspan(size)).data();
}

void Executor::send_results() {
  const std::span<const std::byte> results(unsent_results_, room_.data());
  if (results.empty()) return;
  const auto size = static_cast<uint32_t>(results.size());
  answers_.copy(bytes_of(Header{.kind = Kind::results, .size = size}));
  answers_.share(results, results_);
  if (resources_.batch_memory.is_short()) {
    results_ = {};
    room_ = {};
  }
  unsent_results_ = room_.data();
}

void Executor::skip_results(size_t size) {
  send_results();
  answers_.copy(bytes_of(Header{.kind = Kind::results, .status = refusal_, .subject = size}));
}

}  // namespace transom
