/* The heap at its limits. */
#include <stdint.h>
#include <sys/resource.h>

#include "scenario.h"

static const size_t mebibyte = (size_t)1 << 20;

/* Prints whether it could. Every page is written by a peer, which would find one that is not real.
 */
static void allocate(const char* mebibytes) {
  shmem_init();
  const size_t size = (size_t)number(mebibytes) * mebibyte;
  char* block = shmem_malloc(size);
  printf("PE %d got %s\n", shmem_my_pe(), block != NULL ? "memory" : "NULL");
  if (block != NULL) {
    for (size_t at = 0; at < size; at += 4096) shmem_char_p(block + at, 1, next_pe());
    shmem_barrier_all();
    for (size_t at = 0; at < size; at += 4096) CHECK(block[at] == 1);
  }
  exchange();
  shmem_finalize();
}

static void fail_on_one(const char* unused) {
  (void)unused;
  shmem_init();
  long* old = shmem_malloc(sizeof *old);
  CHECK(old != NULL);
  *old = 1000 + shmem_my_pe();

  struct rlimit usual;
  CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const struct rlimit low = {8 * mebibyte, usual.rlim_max};
  if (shmem_my_pe() == 1) CHECK(setrlimit(RLIMIT_FSIZE, &low) == 0);
  CHECK(shmem_malloc(32 * mebibyte) == NULL);
  CHECK(shmem_realloc(old, 32 * mebibyte) == NULL);
  CHECK(shmem_calloc(SIZE_MAX / 2 + 2, 2) == NULL);
  CHECK(shmem_malloc(SIZE_MAX) == NULL);
  CHECK(shmem_long_g(old, next_pe()) == 1000 + next_pe());
  CHECK(shmem_malloc(4 * mebibyte) != NULL);
  exchange();

  CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
  long* grown = shmem_realloc(old, 32 * mebibyte);
  CHECK(grown != NULL && shmem_long_g(grown, next_pe()) == 1000 + next_pe());
  shmem_finalize();
}

static void nothing_on_one(const char* unused) {
  (void)unused;
  shmem_init();
  if (shmem_my_pe() == 1) {
    CHECK(shmem_malloc(0) == NULL && shmem_calloc(0, 8) == NULL && shmem_align(64, 0) == NULL);
    shmem_free(NULL);
  }
  exchange();
  shmem_finalize();
}

/* The heap must hold this much from the start: no file can grow here. */
static void allocate_without_growth(const char* bytes) {
  shmem_init();
  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
  limit.rlim_cur = 0;
  CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
  CHECK(shmem_malloc((size_t)number(bytes)) != NULL);
  shmem_finalize();
}

const struct scenario memory_scenarios[] = {{"allocate", allocate},
                                            {"fail_on_one", fail_on_one},
                                            {"nothing_on_one", nothing_on_one},
                                            {"allocate_without_growth", allocate_without_growth},
                                            {NULL, NULL}};
