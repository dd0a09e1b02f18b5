// Waits for descriptors with epoll, and calls their watchers when they are ready.
#pragma once

#include <sys/epoll.h>

#include <array>
#include <chrono>
#include <optional>

#include "base/owned.h"

namespace transom {

class Watcher : Immovable {
 public:
  virtual void ready(bool writable) = 0;

 protected:
  ~Watcher() = default;
};

// Not thread-safe.
class Poller : Immovable {
 public:
  Poller();

  // Calls the watchers that are ready, and returns whether there were any.
  bool poll();

  int descriptor() const { return epoll_.get(); }

 private:
  friend class Watch;

  Descriptor epoll_;
  std::array<epoll_event, 32> batch_{};
};

// Lets one thread sleep until a poller has news.
class Sleeper : Immovable {
 public:
  explicit Sleeper(const Poller& poller);

  // Returns once the poller or one of `others` is ready, or `longest` has passed. The result says
  // which of the others are.
  std::array<bool, 2> sleep(std::optional<std::chrono::nanoseconds> longest,
                            std::array<int, 2> others) const;

  // Muting goes through a second epoll descriptor, which adds to the cost of every event.
  void allow_muting(bool allowed);
  // Any thread may call this. While it is muted, the poller's news does not end a sleep.
  void mute(bool muted) { control(EPOLL_CTL_MOD, muted); }

 private:
  bool control(int operation, bool muted);

  int poller_;
  Descriptor epoll_;
  bool allows_muting_ = false;
};

// Call this in a forked child, whose copies of a PE's sockets would hide that PE's death.
void close_watched_descriptors() noexcept;

// Registers a descriptor. May be destroyed inside a callback; must not outlive the descriptor.
class Watch : Immovable {
 public:
  Watch(Poller& poller, int descriptor, Watcher& watcher);
  ~Watch();

  void want_writable(bool wanted);

 private:
  void control(int operation);

  Poller& poller_;
  int descriptor_;
  Watcher& watcher_;
  bool wants_writable_ = false;
};

}  // namespace transom
