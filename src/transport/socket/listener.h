// Accepts connections, and passes on only those that prove the job's secret.
#pragma once

#include <functional>
#include <list>

#include "base/clock.h"
#include "progress/poller.h"
#include "transport/socket/handshake.h"
#include "transport/socket/sockets.h"

namespace transom {

// An authenticated connection whose caller waits for the verdict.
class IncomingConnection {
 public:
  IncomingConnection(Descriptor socket, const Hello& hello, const Secret& secret)
      : socket_(std::move(socket)), hello_(hello), secret_(secret) {}

  int pe() const { return hello_.from; }
  uint32_t kind() const { return hello_.kind; }
  uint64_t subject() const { return hello_.subject; }
  std::span<const std::byte> payload() const { return std::as_bytes(std::span(hello_.payload)); }

  // Returns the socket, or none if the caller is gone. Only a Unix socket carries `descriptors`.
  Descriptor answer(Verdict verdict, std::span<const int> descriptors = {});

 private:
  Descriptor socket_;
  Hello hello_;
  Secret secret_;
};

class Listener final : Watcher {
 public:
  struct Identity {
    int pe;
    int pes;
    Secret secret;
  };

  // TCP connections are accepted only if they arrive at one of `addresses`.
  Listener(Poller& poller, Descriptor socket, const Identity& identity,
           std::vector<IpAddress> addresses, std::function<void(IncomingConnection)> on_incoming);

  // Drops callers that have not authenticated in time. Returns whether any are still pending.
  bool drop_silent();

 private:
  class Unverified final : Watcher {
   public:
    Unverified(Listener& listener, Descriptor socket, const Greeting& greeting);
    Clock::time_point since() const { return since_; }

   private:
    void ready(bool writable) override;
    bool proven() const;

    Listener& listener_;
    Descriptor socket_;
    Watch watch_;
    Greeting greeting_;
    Hello hello_;
    size_t filled_ = 0;
    Clock::time_point since_ = Clock::now();
  };

  void ready(bool writable) override;
  bool is_allowed(const Descriptor& socket) const;

  Poller& poller_;
  Descriptor socket_;
  Watch watch_;
  Identity identity_;
  std::vector<IpAddress> addresses_;
  std::function<void(IncomingConnection)> on_incoming_;
  Descriptor spare_;                  // closed to accept a caller when no descriptor is free
  std::list<Unverified> unverified_;  // oldest first
};

}  // namespace transom
