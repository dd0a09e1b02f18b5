#include "bootstrap/tree_bootstrap.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"

namespace transom {
namespace {

enum class Direction : uint8_t { to, from };

void transfer(Direction direction, int pe, const Descriptor& socket, std::span<std::byte> bytes) {
  const bool sending = direction == Direction::to;
  while (!bytes.empty()) {
    const ssize_t count = sending ? send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL)
                                  : recv(socket.get(), bytes.data(), bytes.size(), 0);
    if (count > 0) {
      bytes = bytes.subspan(static_cast<size_t>(count));
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      pollfd ready{socket.get(), static_cast<short>(sending ? POLLOUT : POLLIN), 0};
      poll(&ready, 1, -1);
    } else {
      fail("cannot start again, as the connection to PE ", pe, " is gone; every PE must call ",
           "shmem_init again, and none may have ended or closed Transom's descriptors");
    }
  }
}

}  // namespace

void TreeBootstrap::allgather(std::span<const std::byte> mine, std::span<std::byte> all) {
  std::ranges::copy(mine, all.subspan(static_cast<size_t>(rank()) * mine.size()).begin());
  const auto each_child = [&](const auto& visit) {
    for (size_t index = 0; index < sockets_.children.size(); ++index) {
      const int child = TreeSockets::child_of(rank(), index);
      if (child < size()) visit(child, sockets_.children[index]);
    }
  };
  each_child([&](int child, const Descriptor& socket) {
    for (const std::span blocks : blocks_below(child, all))
      transfer(Direction::from, child, socket, blocks);
  });
  if (rank() != 0) {
    const int parent = TreeSockets::parent_of(rank());
    for (const std::span blocks : blocks_below(rank(), all))
      transfer(Direction::to, parent, sockets_.parent, blocks);
    transfer(Direction::from, parent, sockets_.parent, all);
  }
  each_child(
      [&](int child, const Descriptor& socket) { transfer(Direction::to, child, socket, all); });
}

// The blocks of `pe` and its descendants: one run of consecutive ranks for each tree level.
std::vector<std::span<std::byte>> TreeBootstrap::blocks_below(int pe,
                                                              std::span<std::byte> all) const {
  const auto pes = static_cast<size_t>(size());
  const size_t block = all.size() / pes;
  std::vector<std::span<std::byte>> runs;
  for (size_t first = pe, count = 1; first < pes; first = 2 * first + 1, count *= 2) {
    runs.push_back(all.subspan(first * block, std::min(count, pes - first) * block));
  }
  return runs;
}

void TreeBootstrap::abort(int status) {
  first_.abort(status);
  __builtin_unreachable();
}

}  // namespace transom
