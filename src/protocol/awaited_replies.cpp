#include "protocol/awaited_replies.h"

#include <algorithm>

namespace transom {

void AwaitedReplies::add(uint64_t batch, const Batch::Part& part) {
  size_t bytes = part.bytes_from_gpu;
  for (const ResultPlace place : part.places) {
    bytes += sizeof(Header) + std::min(place.size(), max_blocks_result);
  }
  const size_t requested = part.requests.size() + part.large_data.size();
  bytes_at_target_ += bytes;
  bytes_requested_ += requested;
  batches_.push_back(
      {batch, part.places.empty() ? nullptr : part.buffer.bytes, part.places, bytes, requested});
}

ResultPlace& AwaitedReplies::next_place() {
  if (!begun_.empty()) return begun_;
  if (batches_.empty() || batches_.front().places.empty()) {
    fail("it sent more results than are due");
  }
  std::span<const ResultPlace>& places = batches_.front().places;
  begun_ = places.back();
  places = places.first(places.size() - 1);
  return begun_;
}

void AwaitedReplies::store(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    ResultPlace& place = next_place();
    const size_t size = std::min(place.size(), bytes.size());
    store_bytes(place.data(), bytes.data(), size);
    place = place.subspan(size);
    bytes = bytes.subspan(size);

    // Most are whole words, which this loop stores several times as fast.
    constexpr size_t word = sizeof(uint64_t);
    std::span<const ResultPlace> places = batches_.front().places;
    for (; bytes.size() >= word && !places.empty() && places.back().size() == word;
         bytes = bytes.subspan(word), places = places.first(places.size() - 1)) {
      std::memcpy(places.back().data(), bytes.data(), word);
    }
    batches_.front().places = places;
  }
}

void AwaitedReplies::skip(size_t size) {
  while (size > 0) {
    ResultPlace& place = next_place();
    const size_t part = std::min(place.size(), size);
    place = place.subspan(part);
    size -= part;
  }
}

std::byte* AwaitedReplies::place_for(size_t size) {
  const ResultPlace place = next_place();
  return place.size() >= size ? place.data() : nullptr;
}

void AwaitedReplies::take_reply(uint64_t batch) {
  if (batches_.empty() || batches_.front().batch != batch) {
    fail("it answered batch ", batch, " out of turn");
  }
  if (!begun_.empty() || !batches_.front().places.empty()) {
    fail("it sent fewer results than are due");
  }
  bytes_at_target_ -= batches_.front().bytes_at_target;
  bytes_requested_ -= batches_.front().bytes_requested;
  batches_.pop_front();
}

}  // namespace transom
