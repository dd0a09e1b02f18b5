#include "protocol/batch.h"

#include <algorithm>

namespace transom {

size_t Batch::put(Address to, std::span<const std::byte> data, bool wants_reply) {
  Header header = request_header(Kind::put, to);
  header.wants_reply = wants_reply ? 1 : 0;
  data = data.first(std::min(data.size(), max_payload));
  add(header, data, {});
  return data.size();
}

size_t Batch::get(std::span<std::byte> to, Address from) {
  const uint64_t size =
      std::min(to.size(), from.segment == SegmentId::gpu ? max_gpu_get : max_payload);
  Header header = request_header(Kind::get, from);
  header.wants_reply = 1;
  add(header, bytes_of(size), to.first(size));
  return size;
}

void Batch::atomic(Address word, const Atomic& atomic, void* old) {
  const AtomicBody body{atomic.operand, atomic.compare, static_cast<uint32_t>(atomic.op),
                        atomic.width};
  Header header = request_header(Kind::atomic, word);
  header.wants_reply = old != nullptr ? 1 : 0;
  add(header, bytes_of(body), {static_cast<std::byte*>(old), old != nullptr ? atomic.width : 0U});
}

void Batch::ask_for_reply() {
  if (!ends_with_reply()) add({.kind = Kind::flush, .wants_reply = 1}, {}, {});
}

void Batch::add(Header header, std::span<const std::byte> payload, std::span<std::byte> result) {
  header.size = payload.size();
  frames_.insert(frames_.end(), bytes_of(header).begin(), bytes_of(header).end());
  if (payload.size() <= copy_limit) {
    frames_.insert(frames_.end(), payload.begin(), payload.end());
  } else {
    large_data_ = payload;
  }
  ++requests_;
  const bool on_gpu = header.segment == SegmentId::gpu;
  touches_gpu_ |= on_gpu;
  if (on_gpu) bytes_from_gpu_ += result.size();
  ends_with_reply_ = header.wants_reply != 0;
  if (ends_with_reply_) replies_.push_back({requests_, result, on_gpu});
}

void Batch::clear() {
  frames_.clear();
  large_data_ = {};
  replies_.clear();
  requests_ = bytes_from_gpu_ = 0;
  touches_gpu_ = false;
}

}  // namespace transom
