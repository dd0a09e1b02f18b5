/* Allocation, growth, and pointers to other PEs' blocks. */
#include "gpu.h"

static void exchange_through(char* at, size_t size, unsigned seed) {
  shmem_putmem(at, pattern(seed + (unsigned)shmem_my_pe()), size, next_pe());
  shmem_barrier_all();
  CHECK(holds(at, size, seed + (unsigned)previous_pe()));
  shmem_barrier_all();
}

/* Both heaps grow by turns, and each block is used all along, so that transfers cross pieces. */
static void growth(const char* unused) {
  (void)unused;
  enum { blocks = 5, size = 3 * MiB + 3 };
  shmem_init();
  char* gpu[blocks];
  for (unsigned i = 0; i < blocks; ++i) {
    gpu[i] = gpu_heap(size);
    char* const host = shmem_malloc(size);
    fill(host, size, i);
    shmem_putmem(gpu[i], host, size, next_pe());
    shmem_barrier_all();
    fill(host, size, 99);
    shmem_barrier_all();
    shmem_putmem(host, gpu[i], size, next_pe());
    shmem_barrier_all();
    EXPECT(holds(host, size, i), "block %u", i);
    shmem_barrier_all();
    fill(host, size, 99);
    for (size_t at = 0; at <= KiB; at += KiB) {
      shmem_ibget8(host + at, gpu[i] + at, 2 * KiB, 2 * KiB, KiB, size / (2 * KiB), next_pe());
    }
    EXPECT(holds(host, size - size % (2 * KiB), i), "block %u", i);
  }
  for (unsigned i = 0; i < blocks; ++i) EXPECT(holds(gpu[i], size, i), "block %u", i);
  shmem_free(gpu[3]);
  CHECK(gpu_heap(size) == gpu[3]);
  finish();
}

/* Blocks so large that their memory goes back come round again, with new pages and new keys. */
static void reuse(const char* unused) {
  (void)unused;
  enum { size = 48 * MiB, used = 64 * KiB };
  shmem_init();
  for (unsigned round = 0; round < 2; ++round) {
    char* const gpu = gpu_heap(size);
    char* const host = shmem_malloc(size);
    exchange_through(gpu + size - used, used, round);
    shmem_putmem(host, gpu + size - MiB, MiB, next_pe());
    shmem_barrier_all();
    CHECK(equals(host + MiB - used, pattern(round + (unsigned)shmem_my_pe()), used));
    shmem_free(host);
    shmem_free(gpu);
    CHECK(!is_on_gpu(gpu + size - used));
  }
  finish();
}

static void reallocation(const char* unused) {
  (void)unused;
  shmem_init();
  const unsigned seed = (unsigned)shmem_my_pe();
  CHECK(shmem_malloc_with_hints(0, SHMEMX_MALLOC_CUDA) == NULL);
  char* const before = gpu_heap(MiB);
  char* block = gpu_heap(3 * MiB);
  char* const after = gpu_heap(100);
  fill(block, 3 * MiB, seed);
  fill(after, 100, 7);
  shmem_free(before);

  /* The first might slide down over itself, and the second must move to a new piece. */
  const size_t sizes[] = {3 * MiB + 512 * KiB, 40 * MiB, 1000};
  for (size_t i = 0; i < LENGTH(sizes); ++i) {
    block = shmem_realloc(block, sizes[i]);
    CHECK(block != NULL && is_on_gpu(block) && holds(after, 100, 7));
    CHECK(holds(block, sizes[i] < 3 * MiB ? sizes[i] : 3 * MiB, seed));
  }
  CHECK(shmem_realloc(block, (size_t)1 << 46) == NULL && holds(block, 1000, seed));
  shmem_barrier_all();
  exchange_through(block, 1000, 20);
  CHECK(shmem_realloc(block, 0) == NULL);
  CHECK(!is_on_gpu(shmem_realloc(NULL, 8)));
  char* const hinted = shmem_malloc_with_hints(8, SHMEMX_MALLOC_CUDA | SHMEM_MALLOC_ATOMICS_REMOTE);
  CHECK(hinted != NULL && is_on_gpu(hinted));
  finish();
}

/* The argument says whether the next PE's memory is "mapped" or "apart", if that is known. */
static void pointers(const char* expected) {
  shmem_init();
  gpu_heap(MiB);
  char* const block = gpu_heap(most_bytes);
  CHECK(shmem_ptr(block, shmem_my_pe()) == block);
  CHECK(shmem_addr_accessible(block + most_bytes - 1, next_pe()));
  char* const theirs = shmem_ptr(block + 8, next_pe());
  CHECK(theirs == shmem_team_ptr(SHMEM_TEAM_WORLD, block + 8, next_pe()));
  if (*expected != '\0') CHECK((theirs != NULL) == (strcmp(expected, "mapped") == 0));
  exchange_through(block, most_bytes, 10);
  if (theirs != NULL) {
    CHECK(is_on_gpu(theirs));
    CHECK(equals(theirs, pattern(10 + (unsigned)shmem_my_pe()) + 8, most_bytes - 8));
    fill(theirs, most_bytes - 8, 30);
    char last[8];
    shmem_getmem(last, block + most_bytes - 8, 8, next_pe());
    CHECK(equals(last, pattern(30) + most_bytes - 16, 8));
  }
  finish();
}

/* The argument is a size in MiB that some PE cannot have. */
static void exhaustion(const char* mebibytes) {
  shmem_init();
  char* const first = gpu_heap(MiB);
  CHECK(shmem_malloc_with_hints((size_t)number(mebibytes) * MiB, SHMEMX_MALLOC_CUDA) == NULL);
  exchange_through(first, MiB, 1);
  exchange_through(gpu_heap(most_bytes), most_bytes, 2);
  finish();
}

static void second_life(const char* unused) {
  (void)unused;
  for (unsigned life = 0; life < 2; ++life) {
    shmem_init();
    exchange_through(gpu_heap(2 * MiB), 2 * MiB, life);
    finish();
  }
}

const struct scenario heap_scenarios[] = {{"growth", growth},
                                          {"reuse", reuse},
                                          {"realloc", reallocation},
                                          {"pointers", pointers},
                                          {"exhaustion", exhaustion},
                                          {"second_life", second_life},
                                          {NULL, NULL}};
