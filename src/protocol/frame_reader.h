// Cuts a stream of bytes into frames, however it arrives.
#pragma once

#include <array>

#include "protocol/wire.h"

namespace transom {

class FrameSink {
 public:
  // Where the payload of a put or a reply belongs. With null it goes to spill(), bit by bit.
  virtual std::byte* destination(const Header& header) = 0;
  virtual void spill(std::span<const std::byte> bytes) = 0;

  // The frame is whole. `payload` is empty for a put or a reply. Returns whether to read on.
  virtual bool take(const Header& header, std::span<const std::byte> payload) = 0;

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

  // Returns whether to read on.
  bool landed(size_t size);

 private:
  bool gather(std::span<const std::byte>& bytes, size_t wanted);
  bool take_small(const std::byte* payload);

  FrameSink& sink_;
  Header header_{};

  // A small frame is acted on only when whole, so that a word is stored in one piece.
  std::array<std::byte, sizeof(Header) + small_payload> partial_{};
  size_t gathered_ = 0;

  // A large payload goes straight to its place.
  std::byte* to_ = nullptr;
  size_t remaining_ = 0;
};

}  // namespace transom
