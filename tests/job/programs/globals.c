/* Every kind of static variable is symmetric, however the program is linked. The tests build this
 * with oshcc. With the argument "private", other PEs must be unable to map the variables. */
#include <fcntl.h>
#include <shmem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "check.h"

#ifndef ZEROS
#define ZEROS (1L << 16)
#endif

long initialized = 5;
long zeroed;
long large_initialized[1 << 14] = {[(1 << 14) - 1] = 6}; /* in .ldata with -mcmodel=medium */
long large_zeroed[ZEROS];
const long constant[2] = {7, 8};
const long large_constant[1 << 14] = {[(1 << 14) - 1] = 9};
const struct {
  long* pointer;
  long value;
} relocated = {&zeroed, 10}; /* in RELRO, if the program is position-independent */

static long* function_static(void) {
  static long variable = 11;
  return &variable;
}

static void check_variable(long* variable, long first_value, int mapped) {
  const int me = shmem_my_pe();
  const int peer = 1 - me;
  CHECK(shmem_long_g(variable, peer) == first_value);
  shmem_barrier_all();
  shmem_long_p(variable, 100 + me, peer);
  shmem_barrier_all();
  CHECK(*variable == 100 + peer);
  const long* there = shmem_ptr(variable, peer);
  CHECK(mapped ? there != NULL && *there == 100 + me : there == NULL);

  const pid_t child = unseen_fork();
  if (child == 0) {
    CHECK(*variable == 100 + peer);
    *variable = -1;
    exit(0);
  }
  CHECK(status_of(child) == 0);
  CHECK(*variable == 100 + peer);
}

int main(int argc, char** argv) {
  const int mapped = argc < 2 || strcmp(argv[1], "private") != 0;
  if (argc > 2 && strcmp(argv[2], "closed") == 0) {
    /* The launcher's own descriptors must stay. */
    for (int descriptor = 3; descriptor < 1024; ++descriptor) {
      if (fcntl(descriptor, F_GETFD) == FD_CLOEXEC) close(descriptor);
    }
  }
  shmem_init();
  CHECK(shmem_n_pes() == 2);
  check_variable(&initialized, 5, mapped);
  check_variable(&zeroed, 0, mapped);
  check_variable(&large_initialized[(1 << 14) - 1], 6, mapped);
  check_variable(&large_zeroed[ZEROS - 1], 0, mapped);
  check_variable(function_static(), 11, mapped);

  const int peer = 1 - shmem_my_pe();
  CHECK(shmem_long_g(&constant[1], peer) == 8);
  CHECK(shmem_long_g(&large_constant[(1 << 14) - 1], peer) == 9);
  CHECK(shmem_long_g(&relocated.value, peer) == 10);

  struct rusage usage;
  CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
  const long array_kibibytes = (long)(sizeof large_zeroed / 1024);
  if (array_kibibytes > 1 << 20) CHECK(usage.ru_maxrss < array_kibibytes / 4);
  shmem_finalize();
  return 0;
}
