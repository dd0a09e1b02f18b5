// Valid as C and as C++. Open MPI's own shmem.h would give another vendor.
#include <shmem.h>
#include <stdio.h>

int main(void) {
  shmem_init();
  printf("%s %d/%d\n", SHMEM_VENDOR_STRING, shmem_my_pe(), shmem_n_pes());
  shmem_finalize();
  return 0;
}
