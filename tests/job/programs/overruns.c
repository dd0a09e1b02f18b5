/* overruns MISTAKE: touches symmetric memory that is not the program's, or with "none" does not. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

__attribute__((noinline)) static void store(volatile long* word) { *word = 1; }

__attribute__((noinline)) static int put_too_far(long* word) {
  shmem_long_p(word, 1, shmem_n_pes());
  return shmem_my_pe();
}

int main(int argc, char** argv) {
  const char* mistake = argc > 1 ? argv[1] : "";
  shmem_init();
  const int next = (shmem_my_pe() + 1) % shmem_n_pes();
  long* block = shmem_malloc(8 * sizeof *block);
  long* other = shmem_calloc(8, sizeof *other);
  if (strcmp(mistake, "past") == 0) store(&block[8]);
  if (strcmp(mistake, "pe") == 0) put_too_far(block);
  if (strcmp(mistake, "put") == 0) shmem_long_p(&block[8], 1, next);
  shmem_free(block);
  if (strcmp(mistake, "freed") == 0) store(block);
  if (strcmp(mistake, "get") == 0) shmem_long_get(block, other, 1, next);
  for (int i = 0; i < 2; ++i) {
    long* word = shmem_malloc_with_hints(
        sizeof *word, i == 0 ? SHMEM_MALLOC_ATOMICS_REMOTE : SHMEM_MALLOC_SIGNAL_REMOTE);
    if (strcmp(mistake, i == 0 ? "counter" : "signal") == 0) store(&word[1]);
    shmem_free(word);
  }

  /* These take the place of the freed block, and of a red zone. */
  block = shmem_calloc(8, sizeof *block);
  other = shmem_realloc(other, 100 * sizeof *other);
  shmem_long_put(&other[92], block, 8, next);
  other = shmem_realloc(other, 99 * sizeof *other);
  if (strcmp(mistake, "shrunk") == 0) store(&other[99]);
  printf("the word is %ld\n", other[98] + block[7]);
  shmem_finalize();
  return 0;
}
