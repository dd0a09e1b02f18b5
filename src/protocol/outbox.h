// The bytes that wait for a channel: small ones copied together, large ones left where they are.
#pragma once

#include <deque>
#include <vector>

#include "transport/channel.h"

namespace transom {

class Outbox {
 public:
  void copy(std::span<const std::byte> bytes);

  // `bytes` must stay as they are until sent() has passed the end() that follows them.
  void refer(std::span<const std::byte> bytes);

  // Hands the channel all that it takes.
  void flush(Channel& channel);

  // Positions in the stream.
  uint64_t end() const { return end_; }
  uint64_t sent() const { return sent_; }

  bool empty() const { return sent_ == end_; }

  // The memory that the outbox itself holds.
  size_t copied() const { return copies_.size() - copies_sent_; }

 private:
  struct Piece {
    const std::byte* data;  // null: the next bytes of copies_
    size_t size;
  };

  void consume(size_t size);

  std::deque<Piece> pieces_;
  std::vector<std::byte> copies_;
  size_t copies_sent_ = 0;
  uint64_t end_ = 0;
  uint64_t sent_ = 0;
};

}  // namespace transom
