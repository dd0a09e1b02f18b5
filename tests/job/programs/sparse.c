/* A huge array of which little is used. Registering it would bring every page into being. */
#include <shmem.h>
#include <shmemx.h>
#include <sys/resource.h>

#include "check.h"

static char huge[512L << 20];

int main(void) {
  shmem_init();
  CHECK(shmemx_query_grant(huge) == SHMEMX_GRANT_STAGED);
  char* last = &huge[sizeof huge - 1];
  shmem_char_p(last, 7, (shmem_my_pe() + 1) % shmem_n_pes());
  shmem_barrier_all();
  CHECK(*last == 7);

  struct rusage usage;
  CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
  CHECK(usage.ru_maxrss < (long)(sizeof huge / 1024 / 4));
  shmem_finalize();
  return 0;
}
