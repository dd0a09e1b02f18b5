// Numbers that no other process can guess.
#pragma once

#include <sys/random.h>

#include <cerrno>
#include <cstdint>

#include "base/error.h"

namespace transom {

inline uint64_t random_word() {
  uint64_t word = 0;
  while (getrandom(&word, sizeof word, 0) != sizeof word) {
    if (errno != EINTR) fail("the kernel gives no random numbers: ", Errno{errno});
  }
  return word;
}

}  // namespace transom
