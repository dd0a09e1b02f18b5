#include "protocol/batch.h"

#include <algorithm>

namespace transom {

size_t Batch::Part::count_requests() const {
  size_t count = 0;
  for (size_t at = 0; at < requests.size(); ++count) {
    at += WordRequest::Code::starts(requests[at])
              ? load_unaligned<WordRequest>(&requests[at]).code().size()
              : sizeof(Header) + load_unaligned<Header>(&requests[at]).size;
  }
  return count;
}

// A lone request gets a small buffer, and a batch that outgrows that one moves to a larger.
bool Batch::reserve(size_t size, bool more_follows) {
  const size_t unsent = size_of(fill()) - size_of(sent_);
  if (unsent != 0 && full()) return false;
  if (size_of(fill()) + size <= buffer_.size) return true;
  const size_t wanted = unsent != 0 || more_follows ? memory_.share() : 0;
  if (unsent != 0 && unsent + size > wanted / 2) return false;
  move_to(memory_.take(unsent + size, wanted));
  return true;
}

void Batch::move_to(BatchBuffer buffer) {
  const Part part = unsent();
  begin_ = buffer.bytes.get();
  end_ = begin_ + buffer.size;
  copy_bytes(part.requests, begin_);
  std::uninitialized_copy(part.places.begin(), part.places.end(),
                          reinterpret_cast<ResultPlace*>(end_) - part.places.size());
  fill_.store(fill() - std::exchange(sent_, 0), std::memory_order_relaxed);
  buffer_ = std::move(buffer);
}

void Batch::release_if_memory_is_short() {
  if (memory_.is_short()) move_to({});
}

bool Batch::open() {
  if (!reserve(max_appended, true) || full()) return false;
  limit_.store(std::min(size_of(fill()) + appended_at_once, buffer_.size - max_appended),
               std::memory_order_relaxed);
  return true;
}

bool Batch::add_data(Kind kind, Address to, std::span<const std::byte> data) {
  const bool copied = data.size() <= copy_limit;
  if (!reserve(sizeof(Header) + (copied ? data.size() : 0),
               copied && data.size() > small_payload)) {
    return false;
  }
  Writer writer(*this);
  writer.header(kind, to, data.size());
  if (copied) {
    copy_bytes(data, writer.skip(data.size()));
  } else {
    large_data_ = data;
  }
  publish(writer);
  bytes_to_put_ += data.size();
  return true;
}

size_t Batch::put(Address to, std::span<const std::byte> data) {
  if (data.size() <= small_payload && to.segment != SegmentId::gpu) {
    if (!reserve(sizeof(Header) + data.size())) return 0;
    append_put(to, data.data(), data.size());
    return data.size();
  }
  data =
      data.first(std::min(data.size(), to.segment == SegmentId::gpu ? max_gpu_put : max_payload));
  if (!add_data(Kind::put, to, data)) return 0;
  touches_gpu_ |= to.segment == SegmentId::gpu;
  return data.size();
}

bool Batch::items(uint64_t queue, std::span<const std::byte> items) {
  return add_data(Kind::items, {{}, queue}, items);
}

size_t Batch::get(ResultPlace to, Address from) {
  if (!reserve(sizeof(Header) + sizeof(uint64_t) + sizeof(ResultPlace))) return 0;
  const bool on_gpu = from.segment == SegmentId::gpu;
  const size_t size = std::min(to.size(), on_gpu ? max_gpu_get : max_payload);
  Writer writer(*this);
  on_gpu ? writer.get_frame(to.data(), from, size) : writer.get(to.data(), from, size);
  publish(writer);
  bytes_to_get_ += size;
  touches_gpu_ |= on_gpu;
  if (on_gpu) bytes_from_gpu_ += size;
  return size;
}

size_t Batch::atomic(Address word, const Atomic& atomic, void* old) {
  const WordRequest::Code code(atomic.op, atomic.width, old != nullptr);
  if (!reserve(code.size() + sizeof(ResultPlace))) return 0;
  append_word(code, word, atomic.operand, atomic.compare, old);
  return atomic.width;
}

// The frames are small, so that the target has each block whole before it stores it.
size_t Batch::put_blocks(Address to, const std::byte* from, const Blocks& blocks) {
  const size_t most = (small_payload - sizeof(BlocksBody)) / blocks.size;
  size_t done = 0;
  while (done < blocks.count && reserve(sizeof(Header) + small_payload, true)) {
    const size_t count = std::min(most, blocks.count - done);
    Writer writer(*this);
    writer.header(Kind::put_blocks, to + done * blocks.to_stride,
                  sizeof(BlocksBody) + count * blocks.size);
    writer.write(BlocksBody{blocks.to_stride, static_cast<uint32_t>(blocks.size),
                            static_cast<uint32_t>(count)});
    copy_blocks(writer.skip(count * blocks.size), from + done * blocks.from_stride,
                {blocks.size, blocks.from_stride, blocks.size, count});
    publish(writer);
    done += count;
  }
  return done;
}

size_t Batch::get_blocks(std::byte* to, Address from, const Blocks& blocks) {
  const bool packed = blocks.to_stride == blocks.size;
  const size_t most = max_blocks_result / std::max(blocks.size, packed ? 1 : sizeof(ResultPlace));
  size_t done = 0;
  for (size_t count = 0; done < blocks.count; done += count) {
    count = std::min(most, blocks.count - done);
    const size_t places = packed ? 1 : count;
    if (!reserve(sizeof(Header) + sizeof(BlocksBody) + places * sizeof(ResultPlace), true)) break;
    Writer writer(*this);
    writer.header(Kind::get_blocks, from + done * blocks.from_stride, sizeof(BlocksBody));
    writer.write(BlocksBody{blocks.from_stride, static_cast<uint32_t>(blocks.size),
                            static_cast<uint32_t>(count)});
    for (size_t i = 0; i < places; ++i) {
      writer.place(to + (done + i) * blocks.to_stride, (packed ? count : 1) * blocks.size);
    }
    publish(writer);
    bytes_to_get_ += count * blocks.size;
  }
  return done;
}

Batch::Part Batch::unsent() const {
  const uint64_t fill = fill_.load(std::memory_order_acquire);
  return {buffer_,
          {begin_ + front_of(sent_), begin_ + front_of(fill)},
          large_data_,
          {reinterpret_cast<const ResultPlace*>(end_ - back_of(fill)),
           reinterpret_cast<const ResultPlace*>(end_ - back_of(sent_))},
          bytes_from_gpu_,
          touches_gpu_,
          wants_reply_};
}

void Batch::mark_sent(const Part& part) {
  sent_ += part.requests.size() + (uint64_t{part.places.size_bytes()} << 32);
  large_data_ = {};
  bytes_to_put_ = bytes_to_get_ = bytes_from_gpu_ = 0;
  touches_gpu_ = wants_reply_ = false;
}

}  // namespace transom
