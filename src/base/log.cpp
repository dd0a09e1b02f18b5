#include "base/log.h"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

namespace transom {

void log_line(int pe, std::string_view text) noexcept {
  std::array<char, 32> prefix{};
  const int length = pe == no_pe
                         ? std::snprintf(prefix.data(), prefix.size(), "transom: ")
                         : std::snprintf(prefix.data(), prefix.size(), "transom: PE %d: ", pe);
  char newline = '\n';
  const std::array<iovec, 3> parts{{{prefix.data(), static_cast<size_t>(length)},
                                    {const_cast<char*>(text.data()), text.size()},
                                    {&newline, 1}}};
  while (writev(STDERR_FILENO, parts.data(), parts.size()) < 0 && errno == EINTR) {
  }
}

}  // namespace transom
