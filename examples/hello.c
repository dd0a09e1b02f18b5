// Each PE says hello, and leaves its number with the next one.
//
//   oshcc hello.c -o hello && oshrun -n 4 ./hello
#include <shmem.h>
#include <stdio.h>

int main(void) {
  static int from;  // symmetric: every PE has one, and can reach the others'
  shmem_init();
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  shmem_int_p(&from, me, (me + 1) % pes);
  shmem_barrier_all();
  printf("hello from PE %d of %d, which heard from PE %d\n", me, pes, from);
  shmem_finalize();
  return from == (me + pes - 1) % pes ? 0 : 1;
}
