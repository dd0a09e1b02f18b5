// Accepts connections, and passes on only those that prove the job's secret.
#pragma once

#include <functional>
#include <list>

#include "base/wait.h"
#include "transport/poller.h"
#include "transport/socket/handshake.h"
#include "transport/socket/sockets.h"

namespace transom {

// A caller that has proved itself, and waits for the verdict.
class Visitor {
 public:
  Visitor(Descriptor socket, const Hello& hello, const Secret& secret)
      : socket_(std::move(socket)), hello_(hello), secret_(secret) {}

  int pe() const { return hello_.from; }
  Purpose purpose() const { return hello_.purpose; }
  uint64_t subject() const { return hello_.subject; }

  // Returns the connection, or nothing if the caller is gone. Descriptors need a Unix socket.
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

  // A TCP connection must have come to one of `addresses`.
  Listener(Poller& poller, Descriptor socket, const Identity& identity,
           std::vector<IpAddress> addresses, std::function<void(Visitor)> on_visitor);

  // Drops the callers that have kept silent too long. Returns whether any are still waiting.
  bool drop_silent();

 private:
  class Stranger final : Watcher {
   public:
    Stranger(Listener& listener, Descriptor socket, const Greeting& greeting);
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
  bool came_the_right_way(const Descriptor& socket) const;

  Poller& poller_;
  Descriptor socket_;
  Watch watch_;
  Identity identity_;
  std::vector<IpAddress> addresses_;
  std::function<void(Visitor)> on_visitor_;
  Descriptor spare_;  // given up for a caller when the program has used every descriptor
  std::list<Stranger> strangers_;  // oldest first
};

}  // namespace transom
