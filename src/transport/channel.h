// The message interface: an ordered, reliable stream of bytes to one peer, over a socket or verbs.
// Nothing here blocks, and one thread at a time drives all of a PE's channels.
#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/owned.h"

namespace transom {

// Takes whatever arrives, at once. None of these throw.
class Receiver : Immovable {
 public:
  virtual void receive(std::span<const std::byte> bytes) = 0;

  // Where the next bytes belong, if that is known. A channel that can put them straight there
  // does so, and calls landed() in place of receive().
  virtual std::span<std::byte> landing() = 0;
  virtual void landed(size_t size) = 0;

  // The peer's Conduit::write() with this notice is in place.
  virtual void noticed(uint32_t notice) = 0;

  // There is room again after a send() that did not take everything.
  virtual void writable() = 0;

  virtual void closed(const std::string& cause) = 0;

 protected:
  ~Receiver() = default;
};

class Channel : Immovable {
 public:
  virtual ~Channel() = default;

  void deliver_to(Receiver& receiver) { receiver_ = &receiver; }

  // Takes what it has room for, and returns how many bytes that was. A lost peer is
  // reported by throwing, or to the receiver.
  virtual size_t send(std::span<const iovec> parts) = 0;

  // Cuts the peer off. The receiver hears nothing more.
  virtual void cut() noexcept = 0;

 protected:
  Receiver& receiver() const { return *receiver_; }

 private:
  Receiver* receiver_ = nullptr;
};

}  // namespace transom
