// Events behind a descriptor that is readable exactly while there are some.
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cerrno>
#include <deque>
#include <mutex>
#include <optional>

namespace verbs_double {

template <class Event>
class EventQueue {
 public:
  EventQueue() = default;
  EventQueue(const EventQueue&) = delete;
  EventQueue& operator=(const EventQueue&) = delete;
  ~EventQueue() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void push(const Event& event) {
    events_.push_back(event);
    eventfd_write(descriptor_, 1);
  }

  // Blocks, with `lock` released, unless the user has made the descriptor nonblocking.
  std::optional<Event> pop(std::unique_lock<std::mutex>& lock) {
    while (events_.empty()) {
      if ((fcntl(descriptor_, F_GETFL) & O_NONBLOCK) != 0) {
        errno = EAGAIN;
        return std::nullopt;
      }
      pollfd readable{descriptor_, POLLIN, 0};
      lock.unlock();
      poll(&readable, 1, -1);
      lock.lock();
    }
    const Event event = events_.front();
    events_.pop_front();
    count_down();
    return event;
  }

  template <class Predicate>
  void drop_if(Predicate stale) {
    for (size_t dropped = std::erase_if(events_, stale); dropped > 0; --dropped) count_down();
  }

 private:
  void count_down() const {
    eventfd_t one = 0;
    eventfd_read(descriptor_, &one);
  }

  int descriptor_ = eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);
  std::deque<Event> events_;
};

}  // namespace verbs_double
