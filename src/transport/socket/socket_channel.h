// A channel over a connected socket.
#pragma once

#include <optional>

#include "base/counters.h"
#include "transport/channel.h"
#include "transport/poller.h"

namespace transom {

class SocketChannel;

// What a PE's socket channels share.
struct SocketCommons {
  Poller& poller;
  Counters& counters;
  unsigned peer_timeout;  // seconds
  // The channel that last had data, which is the likeliest to have more.
  SocketChannel* latest = nullptr;
  std::array<std::byte, size_t{32} << 10> buffer{};
};

class SocketChannel final : public Channel, Watcher {
 public:
  // One that only sets connections up is never the `latest`.
  SocketChannel(SocketCommons& commons, Descriptor socket, bool carries_data);
  ~SocketChannel() override;

  size_t send(std::span<const iovec> parts) override;
  void cut() noexcept override;

  std::chrono::milliseconds silence() const;

  // Does what the poller would have it do, without asking. Returns whether anything arrived.
  bool poll();

 private:
  bool read();
  void ready(bool writable) override;
  void stop_reading() noexcept;

  SocketCommons& commons_;
  Descriptor socket_;
  std::optional<Watch> watch_;
  bool tcp_;
  bool full_ = false;
  bool carries_data_;
};

}  // namespace transom
