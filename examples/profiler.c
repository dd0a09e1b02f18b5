// A small profiler. Every shmem_ function has a pshmem_ twin, so a program can define the first,
// count the call, and pass it on to the second. Without main(), this file can be linked into any
// program, or built with -shared -fPIC and named in LD_PRELOAD.
//
//   oshcc profiler.c -o profiler && oshrun -n 2 ./profiler
#include <pshmem.h>
#include <shmem.h>
#include <stdio.h>

static int counting = 1;
static size_t puts_made;
static size_t bytes_put;
static size_t barriers;

void shmem_pcontrol(int level, ...) { counting = level > 0; }

void shmem_putmem(void* dest, const void* source, size_t size, int pe) {
  if (counting) {
    puts_made++;
    bytes_put += size;
  }
  pshmem_putmem(dest, source, size, pe);
}

void shmem_barrier_all(void) {
  if (counting) barriers++;
  pshmem_barrier_all();
}

void shmem_finalize(void) {
  printf("PE %d: puts=%zu bytes=%zu barriers=%zu\n", pshmem_my_pe(), puts_made, bytes_put,
         barriers);
  pshmem_finalize();
}

int main(void) {
  static char inbox[4];
  shmem_init();
  const int next = (shmem_my_pe() + 1) % shmem_n_pes();
  shmem_putmem(inbox, "a", 1, next);
  shmem_putmem(inbox + 1, "bc", 2, next);
  shmem_pcontrol(0);
  shmem_putmem(inbox + 3, "d", 1, next);
  shmem_pcontrol(1);
  shmem_barrier_all();
  shmem_finalize();

  // The barriers inside init and finalize are the library's own, and are not counted.
  return puts_made == 2 && bytes_put == 3 && barriers == 1 && inbox[3] == 'd' ? 0 : 1;
}
