// File descriptor handling that leaves the program its standard streams and enough descriptors.
#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <utility>

namespace transom {

class Descriptor {
 public:
  Descriptor() = default;
  // Renumbers `fd` if it is 0, 1 or 2, because the program may still print to a closed stream.
  explicit Descriptor(int fd) : fd_(fd >= 0 && fd <= STDERR_FILENO ? move_up(fd) : fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    const Descriptor old(std::exchange(fd_, std::exchange(other.fd_, -1)));
    return *this;
  }
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  static int move_up(int fd);

  int fd_ = -1;
};

// Keeps descriptors 0 to 2 open, so that no library that Transom starts is given one of them.
class StandardStreamsHeld {
 public:
  StandardStreamsHeld();
  StandardStreamsHeld(const StandardStreamsHeld&) = delete;
  StandardStreamsHeld& operator=(const StandardStreamsHeld&) = delete;
  ~StandardStreamsHeld();

 private:
  std::array<bool, 3> held_{};
};

// Raises the soft limit by `count`, as far as the hard one allows. Returns whether it rose.
bool raise_descriptor_limit(size_t count);

// Raises the soft limit if `count` descriptors would take more than half of it.
void make_room_for_descriptors(size_t count);

// Throws, with the limit and the cure, unless this process can open `count` more descriptors.
void check_descriptors_available(size_t count);

// Calls `open`. On EMFILE, raises the descriptor limit and tries once more.
template <class Open>
Descriptor open_descriptor(Open&& open) {
  constexpr size_t step = 64;
  const int fd = open();
  return Descriptor(fd < 0 && errno == EMFILE && raise_descriptor_limit(step) ? open() : fd);
}

}  // namespace transom
