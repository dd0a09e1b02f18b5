// Requests of one sender to one peer that leave together. The sender fills it without a lock, and
// hands it to the peer's MessageStream.
#pragma once

#include <span>
#include <vector>

#include "base/atomic.h"
#include "protocol/wire.h"

namespace transom {

class Batch {
 public:
  // Up to this size a put's data is copied, so its source is free at once.
  static constexpr size_t copy_limit = 8 * KiB;
  // A send takes a few microseconds, which this many bytes make up for.
  static constexpr size_t enough = 32 * KiB;

  // A stream takes `credits` requests that await a reply. With half of them, one batch can fill
  // while the other is under way.
  explicit Batch(unsigned credits) : most_replies_((credits + 1) / 2) {}

  bool empty() const { return requests_ == 0; }
  bool full() const {
    return frames_.size() >= enough || !large_data_.empty() || replies_.size() >= most_replies_ ||
           bytes_from_gpu_ >= max_gpu_get;
  }

  // The batch must not be full. The first two return how many bytes they took, and the data of a
  // longer put than copy_limit stays in use until the stream has sent it.
  size_t put(Address to, std::span<const std::byte> data, bool wants_reply);
  size_t get(std::span<std::byte> to, Address from);
  void atomic(Address word, const Atomic& atomic, void* old);
  // Makes sure that a reply will tell of all earlier requests.
  void ask_for_reply();

  bool ends_with_reply() const { return !empty() && ends_with_reply_; }

 private:
  friend class MessageStream;

  struct Reply {
    uint64_t request;  // counted from 1 within the batch
    std::span<std::byte> result;
    bool from_gpu;
  };

  void add(Header header, std::span<const std::byte> payload, std::span<std::byte> result);
  void clear();

  size_t most_replies_;
  std::vector<std::byte> frames_;
  std::span<const std::byte> large_data_;  // the payload of the last frame
  std::vector<Reply> replies_;
  uint64_t requests_ = 0;
  size_t bytes_from_gpu_ = 0;
  bool touches_gpu_ = false;
  bool ends_with_reply_ = false;
};

}  // namespace transom
