// Bytes waiting to be sent on a connection. Small parts are copied; large ones are referenced.
#pragma once

#include <deque>
#include <vector>

#include "protocol/batch_memory.h"
#include "transport/transport.h"

namespace transom {

class SendBuffer {
 public:
  void copy(std::span<const std::byte> bytes);

  // `bytes` must stay unchanged until sent() reaches the value of end() after this call.
  void refer(std::span<const std::byte> bytes);

  // For bytes that lie in `buffer`, which it shares until they are sent.
  void share(std::span<const std::byte> bytes, const BatchBuffer& buffer);

  // All of `other`, of which nothing has been sent.
  void append(const SendBuffer& other);

  // Sends as many bytes as the connection accepts.
  void flush(Connection& connection);

  // Lets go of everything, for a stream that is closed.
  void discard();

  // Positions in the stream.
  uint64_t end() const { return end_; }
  uint64_t sent() const { return sent_; }

  bool empty() const { return sent_ == end_; }

  // The unsent bytes that it has copied or shares.
  size_t held() const { return copies_.size() - copies_sent_ + shared_; }

 private:
  struct Piece {
    const std::byte* data;  // null: the next bytes of copies_
    size_t size;
    std::shared_ptr<std::byte> buffer{};
  };

  void consume(size_t size);

  std::deque<Piece> pieces_;
  std::vector<std::byte> copies_;
  size_t copies_sent_ = 0;
  size_t shared_ = 0;
  uint64_t end_ = 0;
  uint64_t sent_ = 0;
};

}  // namespace transom
