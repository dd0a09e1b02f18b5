// What a PE and the launcher say to each other, over a socket that the PE inherits.
#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>

namespace transom::launch {

inline constexpr const char* rank_variable = "LAUNCH_RANK";
inline constexpr const char* size_variable = "LAUNCH_SIZE";
inline constexpr const char* socket_variable = "LAUNCH_SOCKET";

struct Request {
  enum class Kind : int64_t { open, close, merge, abort };
  Kind kind;
  int64_t value;  // merge: the bytes that follow; abort: the status
};

// Both return false when the other end is gone.

inline bool send_all(int socket, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    if (sent > 0) bytes = bytes.subspan(static_cast<size_t>(sent));
  }
  return true;
}

inline bool receive_all(int socket, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t got = recv(socket, bytes.data(), bytes.size(), 0);
    if (got == 0 || (got < 0 && errno != EINTR)) return false;
    if (got > 0) bytes = bytes.subspan(static_cast<size_t>(got));
  }
  return true;
}

}  // namespace transom::launch
