#include "progress/poller.h"

#include <poll.h>

#include <atomic>
#include <cerrno>

#include "base/error.h"
#include "base/signals.h"

namespace transom {
namespace {

// The descriptors of all pollers. A plain array, as a forked child can use no lock or container.
constinit std::array<std::atomic<bool>, size_t{1} << 16> watched{};

void mark(int descriptor, bool is_watched) {
  if (static_cast<size_t>(descriptor) < watched.size()) watched[descriptor] = is_watched;
}

}  // namespace

void close_watched_descriptors() noexcept {
  for (size_t descriptor = 0; descriptor < watched.size(); ++descriptor) {
    if (!watched[descriptor].load(std::memory_order_relaxed)) continue;
    watched[descriptor] = false;
    close(static_cast<int>(descriptor));
  }
}

Poller::Poller() : epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) fail("cannot create an epoll descriptor: ", Errno{errno}, "; raise ulimit -n");
}

bool Poller::poll() {
  const CancellationBlocked uncancelled;
  const int count = epoll_wait(epoll_.get(), batch_.data(), batch_.size(), 0);
  for (int i = 0; i < count; ++i) {
    auto* watcher = static_cast<Watcher*>(batch_[i].data.ptr);
    if (watcher != nullptr) watcher->ready((batch_[i].events & EPOLLOUT) != 0);
  }
  return count > 0;
}

Sleeper::Sleeper(const Poller& poller)
    : poller_(poller.descriptor()), epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) fail("cannot create an epoll descriptor: ", Errno{errno}, "; raise ulimit -n");
}

bool Sleeper::control(int operation, bool muted) {
  epoll_event event{muted ? 0 : uint32_t{EPOLLIN}, {}};
  return epoll_ctl(epoll_.get(), operation, poller_, &event) == 0;
}

void Sleeper::allow_muting(bool allowed) {
  if (allowed == allows_muting_) return;
  allows_muting_ = control(allowed ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, false) && allowed;
}

std::array<bool, 2> Sleeper::sleep(std::optional<std::chrono::nanoseconds> longest,
                                   std::array<int, 2> others) const {
  const int news = allows_muting_ ? epoll_.get() : poller_;
  std::array<pollfd, 3> descriptors{
      {{news, POLLIN, 0}, {others[0], POLLIN, 0}, {others[1], POLLIN, 0}}};
  const auto span = longest.value_or(std::chrono::nanoseconds{}).count();
  const timespec timeout{span / std::nano::den, span % std::nano::den};
  ppoll(descriptors.data(), descriptors.size(), longest ? &timeout : nullptr, nullptr);
  return {descriptors[1].revents != 0, descriptors[2].revents != 0};
}

Watch::Watch(Poller& poller, int descriptor, Watcher& watcher)
    : poller_(poller), descriptor_(descriptor), watcher_(watcher) {
  control(EPOLL_CTL_ADD);
  mark(descriptor_, true);
}

Watch::~Watch() {
  mark(descriptor_, false);
  // close() alone would not remove the descriptor from epoll while a forked child has a copy.
  epoll_ctl(poller_.epoll_.get(), EPOLL_CTL_DEL, descriptor_, nullptr);
  for (epoll_event& event : poller_.batch_) {
    if (event.data.ptr == &watcher_) event.data.ptr = nullptr;
  }
}

void Watch::want_writable(bool wanted) {
  if (wanted == wants_writable_) return;
  wants_writable_ = wanted;
  control(EPOLL_CTL_MOD);
}

void Watch::control(int operation) {
  epoll_event event{EPOLLIN | (wants_writable_ ? uint32_t{EPOLLOUT} : 0), {&watcher_}};
  if (epoll_ctl(poller_.epoll_.get(), operation, descriptor_, &event) != 0) {
    fail("cannot watch a connection: ", Errno{errno}, "; raise fs.epoll.max_user_watches");
  }
}

}  // namespace transom
