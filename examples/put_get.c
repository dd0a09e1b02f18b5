// Each PE puts a greeting into the heap of the next PE, and gets a number from one of its globals.
//
//   oshcc put_get.c -o put_get && oshrun -n 2 ./put_get
#include <shmem.h>
#include <stdio.h>
#include <string.h>

enum { GREETING_SIZE = 32 };

static long number;  // globals are symmetric: every PE has one, and can reach the others'

int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  const int next = (me + 1) % shmem_n_pes();
  const int previous = (me + shmem_n_pes() - 1) % shmem_n_pes();

  char* inbox = shmem_malloc(GREETING_SIZE);  // so is the heap
  if (inbox == NULL) shmem_global_exit(1);

  char greeting[GREETING_SIZE] = "";
  snprintf(greeting, sizeof greeting, "hello from PE %d", me);
  shmem_putmem(inbox, greeting, sizeof greeting, next);
  number = 100 + me;
  shmem_barrier_all();  // every put has arrived, and every number is set

  const long got = shmem_long_g(&number, next);
  printf("PE %d received \"%s\" and got %ld from PE %d\n", me, inbox, got, next);

  snprintf(greeting, sizeof greeting, "hello from PE %d", previous);
  const int right = strcmp(inbox, greeting) == 0 && got == 100 + next;
  shmem_free(inbox);
  shmem_finalize();
  return right ? 0 : 1;
}
