/* The heap at its limits, and what it costs. */
#include <stdint.h>
#include <sys/resource.h>
#include <sys/stat.h>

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

/* The memory that the system has given to this PE's heap. */
static size_t committed(void) {
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    char link[32];
    char name[64] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    struct stat file;
    if (readlink(link, name, sizeof name - 1) > 0 && strstr(name, "transom-heap") != NULL &&
        fstat(descriptor, &file) == 0) {
      return (size_t)file.st_blocks * 512;
    }
  }
  CHECK(!"the heap has a file");
  return 0;
}

static int costs_what_is_allocated(size_t allocated) {
  return committed() >= allocated && committed() <= allocated / 10 * 11 + 40 * mebibyte;
}

/* A block that comes back has new pages, and so on verbs new keys. */
static void use_ends(char* block, size_t size, char mark) {
  CHECK(block != NULL && block[0] == 0 && block[size - 1] == 0);
  shmem_barrier_all();
  shmem_char_p(block, mark, next_pe());
  shmem_char_p(block + size - 1, mark, next_pe());
  shmem_barrier_all();
  CHECK(block[0] == mark && block[size - 1] == mark);
  CHECK(shmem_char_g(block + size - 1, next_pe()) == mark);
}

static void commitment(const char* unused) {
  (void)unused;
  enum { count = 3 };
  const size_t size = 33 * mebibyte + 5;
  shmem_init();
  CHECK(committed() == 0);
  for (char round = 1; round <= 2; ++round) {
    char* blocks[count];
    for (size_t i = 0; i < count; ++i) {
      use_ends(blocks[i] = shmem_calloc(1, size), size, round);
      CHECK(costs_what_is_allocated((i + 1) * size));
    }
    CHECK(shmem_malloc(8) != NULL); /* it must not keep what lies before it */
    for (size_t i = 0; i < count; ++i) {
      CHECK(blocks[i][0] == round && blocks[i][size - 1] == round);
      shmem_free(blocks[i]);
      CHECK(costs_what_is_allocated((count - 1 - i) * size));
    }
  }
  char* block = shmem_calloc(count, size);
  use_ends(block, count * size, 3);
  block = shmem_realloc(block, 1);
  CHECK(*block == 3 && costs_what_is_allocated(1));
  shmem_finalize();
}

static void unknown_hints(const char* unused) {
  (void)unused;
  shmem_init();
  const long hints[] = {~SHMEM_MALLOC_ATOMICS_REMOTE, ~SHMEM_MALLOC_SIGNAL_REMOTE, -1, 1L << 62};
  for (size_t i = 0; i < sizeof hints / sizeof *hints; ++i) {
    use_ends(memset(shmem_malloc_with_hints(100, hints[i]), 0, 100), 100, 1);
  }
  shmem_finalize();
}

/* Two reads that are harmless, and that a memory checker must see. */
static void stray_accesses(const char* unused) {
  (void)unused;
  shmem_init();
  volatile long* block = shmem_calloc(8, sizeof *block);
  long seen = block[8];
  exchange();
  shmem_free((void*)block);
  seen += block[1];
  printf("the sum is %ld\n", seen);
  shmem_finalize();
}

const struct scenario memory_scenarios[] = {{"stray_accesses", stray_accesses},
                                            {"allocate", allocate},
                                            {"fail_on_one", fail_on_one},
                                            {"nothing_on_one", nothing_on_one},
                                            {"commitment", commitment},
                                            {"unknown_hints", unknown_hints},
                                            {NULL, NULL}};
