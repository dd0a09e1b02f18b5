#include "runtime/flush.h"

#include <pthread.h>

#include <cstdio>
#include <ctime>
#include <iostream>

// gfortran's CALL FLUSH, where null means every unit. Weak, since only Fortran programs have it.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void _gfortran_flush_i4(int* unit);

namespace transom {
namespace {

void* flush_streams(void* /*unused*/) {
  std::fflush(stdout);
  std::cout.flush();
  std::clog.flush();
  if (_gfortran_flush_i4 != nullptr) _gfortran_flush_i4(nullptr);
  // Last, because this waits for each stream's lock. glibc visits stdin after all other streams.
  std::fflush(nullptr);
  return nullptr;
}

}  // namespace

// A thread that is blocked in reading stdin, or in writing to a full pipe, holds that stream's
// lock for ever. So the flush runs on a thread that can be left behind.
void flush_output() noexcept {
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, flush_streams, nullptr) != 0) {
    fflush_unlocked(stdout);
    return;
  }
  timespec deadline{};
  clock_gettime(CLOCK_REALTIME, &deadline);
  ++deadline.tv_sec;
  if (pthread_timedjoin_np(thread, nullptr, &deadline) != 0) pthread_detach(thread);
}

}  // namespace transom
