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

void TreeBootstrap::merge(std::span<std::byte> bytes) {
  const auto each_child = [&](const auto& visit) {
    for (size_t index = 0; index < sockets_.children.size(); ++index) {
      const int child = TreeSockets::child_of(rank(), index);
      if (child < size()) visit(child, sockets_.children[index]);
    }
  };
  std::vector<std::byte> theirs(bytes.size());
  each_child([&](int child, const Descriptor& socket) {
    transfer(Direction::from, child, socket, theirs);
    merge_into(bytes, theirs);
  });
  if (rank() != 0) {
    const int parent = TreeSockets::parent_of(rank());
    transfer(Direction::to, parent, sockets_.parent, bytes);
    transfer(Direction::from, parent, sockets_.parent, bytes);
  }
  each_child(
      [&](int child, const Descriptor& socket) { transfer(Direction::to, child, socket, bytes); });
}

void TreeBootstrap::abort(int status) {
  first_.abort(status);
  __builtin_unreachable();
}

}  // namespace transom
