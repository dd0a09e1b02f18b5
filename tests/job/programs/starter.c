/* A library that starts OpenSHMEM before main. AT_EXIT names what its exit handler calls, which
 * runs after the destructors of all libraries. */
#include <shmem.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static void at_exit(int status, void* call) {
  CHECK(status == 0);
  if (strcmp(call, "barrier") == 0) shmem_barrier_all();
  if (strcmp(call, "finalize") == 0) shmem_finalize();
}

__attribute__((constructor)) static void start(void) {
  shmem_init();
  CHECK(on_exit(at_exit, getenv("AT_EXIT")) == 0);
}
