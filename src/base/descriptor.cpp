#include "base/descriptor.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <vector>

#include "base/error.h"

namespace transom {

int Descriptor::move_up(int fd) {
  Descriptor moved = open_descriptor([&] { return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); });
  const int cause = errno;
  close(fd);
  errno = cause;
  return moved.release();
}

StandardStreamsHeld::StandardStreamsHeld() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) continue;
    const int lowest = open("/dev/null", O_RDWR);
    held_[fd] = lowest == fd;
    if (lowest >= 0 && lowest != fd) close(lowest);  // another thread has taken that number
  }
}

StandardStreamsHeld::~StandardStreamsHeld() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (held_[fd]) close(fd);
  }
}

bool raise_descriptor_limit(size_t count) {
  const int cause = errno;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t before = limit.rlim_cur;
  limit.rlim_cur += std::min<rlim_t>(count, limit.rlim_max - before);
  const bool rose = limit.rlim_cur > before && setrlimit(RLIMIT_NOFILE, &limit) == 0;
  errno = cause;
  return rose;
}

// Small jobs keep the limit unchanged, because select() breaks on a descriptor above 1,023.
void make_room_for_descriptors(size_t count) {
  if (count > static_cast<size_t>(sysconf(_SC_OPEN_MAX)) / 2) raise_descriptor_limit(count);
}

void check_descriptors_available(size_t count) {
  std::vector<Descriptor> trial;
  while (trial.size() < count) {
    if (trial.emplace_back(open_descriptor([] { return eventfd(0, EFD_CLOEXEC); }))) continue;
    fail("cannot open ", count, " more descriptors within the limit of ", sysconf(_SC_OPEN_MAX),
         "; raise it with ulimit -n");
  }
}

}  // namespace transom
