// The batches of a stream that await a reply, and the places for their results. It throws when the
// peer's answers do not fit them.
#pragma once

#include <deque>

#include "protocol/batch.h"

namespace transom {

class AwaitedReplies {
 public:
  size_t count() const { return batches_.size(); }
  // The most that the target holds for them.
  size_t bytes_at_target() const { return bytes_at_target_; }

  // The size of their requests.
  size_t bytes_requested() const { return bytes_requested_; }

  void add(uint64_t batch, const Batch::Part& part);

  // The next bytes of the results.
  void store(std::span<const std::byte> bytes);
  void skip(size_t size);
  // Null unless the next `size` bytes have one place. The caller then stores and skips them.
  std::byte* place_for(size_t size);

  void take_reply(uint64_t batch);
  void discard() { batches_.clear(); }

 private:
  struct Awaited {
    uint64_t batch;
    std::shared_ptr<std::byte> buffer;
    std::span<const ResultPlace> places;  // those that are not begun; the next is the last
    size_t bytes_at_target;
    size_t bytes_requested;
  };

  ResultPlace& next_place();

  std::deque<Awaited> batches_;
  ResultPlace begun_;  // the rest of a place
  size_t bytes_at_target_ = 0;
  size_t bytes_requested_ = 0;
};

}  // namespace transom
