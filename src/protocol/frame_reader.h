// Splits a byte stream into frames, wherever the reads happen to end.
#pragma once

#include <array>

#include "protocol/wire.h"

namespace transom {

class FrameSink {
 public:
  // `bytes` starts with a whole WordRequest. Handles that and any more, and returns their size.
  virtual size_t take_words(std::span<const std::byte> bytes) = 0;

  // Handles a frame of up to small_payload. False stops the reading.
  virtual bool take(const Header& header, std::span<const std::byte> payload) = 0;

  // Where to store a larger payload. With null, spill() gets it in parts.
  virtual std::byte* destination(const Header& header) = 0;
  virtual void spill(const Header& header, std::span<const std::byte> bytes) = 0;
  // All of it has come. False stops the reading.
  virtual bool finish(const Header& header) = 0;

 protected:
  ~FrameSink() = default;
};

// Throws when the stream breaks the protocol, and must not be fed after that.
class FrameReader {
 public:
  explicit FrameReader(FrameSink& sink) : sink_(sink) {}

  void feed(std::span<const std::byte> bytes);

  // The rest of a large payload, which the caller may fill itself.
  std::span<std::byte> landing() const {
    return to_ == nullptr ? std::span<std::byte>{} : std::span(to_, remaining_);
  }

  // Records that the caller stored `size` bytes in landing(). Returns whether to keep reading.
  bool landed(size_t size);

 private:
  bool take_payload(std::span<const std::byte>& bytes);
  bool gather(std::span<const std::byte>& bytes);
  bool take_front(std::span<const std::byte>& bytes);

  FrameSink& sink_;

  // A small frame is buffered until it is complete, so that a word is stored in one piece.
  std::array<std::byte, sizeof(Header) + small_payload> partial_{};
  size_t gathered_ = 0;

  // A large payload is copied straight to its destination.
  Header header_{};
  std::byte* to_ = nullptr;
  size_t remaining_ = 0;
};

}  // namespace transom
