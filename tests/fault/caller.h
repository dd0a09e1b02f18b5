// The raw end of a connection to one of this process's own listeners.
#pragma once

#include <vector>

#include "transport/socket/handshake.h"
#include "transport/socket/sockets.h"

namespace transom::test {

// Where this process listens, found from its descriptors. TCP addresses are on loopback.
std::vector<SocketAddress> own_listeners();

class Caller {
 public:
  explicit Caller(const SocketAddress& address);

  Greeting greeting() const;

  // Sends what the other end takes.
  void send(std::span<const std::byte> bytes) const;

  // Reads the greeting, and answers with `hello` and its proof.
  Hello introduce(Hello hello, const Secret& secret) const;

  struct Remains {
    size_t bytes = 0;
    size_t descriptors = 0;
    bool operator==(const Remains&) const = default;
  };

  // Waits for the other end to hang up, and returns what it sent until then.
  Remains drain() const;

 private:
  Descriptor socket_;
};

}  // namespace transom::test
