/* What transfers must not do on their way, as the double counts it. */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cuda/double/controls.h"
#include "gpu.h"

static void move_both_ways(shmem_ctx_t ctx, char* remote, char* local) {
  shmem_ctx_putmem_nbi(ctx, remote, local, MiB, next_pe());
  shmem_ctx_quiet(ctx);
  shmem_ctx_getmem(ctx, local, remote, MiB, next_pe());
  shmem_ctx_iput64(ctx, remote, local, 2, 3, 10, next_pe());
  shmem_ctx_quiet(ctx);
}

/* Everything is made, loaded and pinned by the time that an allocation on the CUDA heap returns. */
static void no_set_up(const char* unused) {
  (void)unused;
  shmem_init();
  char* const early = shmem_malloc(3 * MiB);
  char* const gpu = gpu_heap(2 * MiB);
  char* const late = shmem_malloc(8 * MiB);
  gpu_heap(1);
  char* const own = cuda_malloc(MiB);
  const uint64_t before = LOADED(cuda_double_set_up_calls)();
  for (int round = 0; round < 10; ++round) {
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    if (round > 0) CHECK(shmem_ctx_create(0, &ctx) == 0);
    char* const remotes[] = {gpu, early + 2 * MiB, late + 7 * MiB};
    move_both_ways(ctx, remotes[round % 3], round % 2 == 0 ? own : gpu + MiB);
    move_both_ways(ctx, gpu, round % 2 == 0 ? early : late);
    if (round > 0) shmem_ctx_destroy(ctx);
  }
  shmem_barrier_all();
  shmem_int_max_reduce(SHMEM_TEAM_WORLD, (int*)gpu, (int*)late, 100);
  shmem_broadcastmem(SHMEM_TEAM_WORLD, gpu, early, MiB, 0);
  shmem_barrier_all();
  CHECK(LOADED(cuda_double_set_up_calls)() == before);
  cuda_free(own);
  finish();
}

static uint64_t pageable_in_put(char* to, const char* from) {
  const uint64_t before = LOADED(cuda_double_pageable_bytes)();
  shmem_putmem(to, from, MiB, next_pe());
  return LOADED(cuda_double_pageable_bytes)() - before;
}

/* Host allocations leave the pinning to another thread. */
static bool gets_pinned(char* to, const char* from) {
  for (int tries = 0; tries < 4000; ++tries, usleep(5000)) {
    if (pageable_in_put(to, from) == 0) return true;
  }
  return false;
}

static void pinned_later(const char* unused) {
  (void)unused;
  shmem_init();
  use_gpu(0);
  char* const block = shmem_malloc(MiB);
  char* const local = cuda_malloc(MiB);
  CHECK(pageable_in_put(block, local) == MiB);
  shmem_malloc(1);
  CHECK(gets_pinned(block, local));
  cuda_free(local);
  finish();
}

/* The driver is asked to pin a block that is freed before it answers. */
static void freed_while_pinning(const char* unused) {
  (void)unused;
  enum { size = 40 * MiB };
  shmem_init();
  char* const gpu = gpu_heap(MiB);
  LOADED(cuda_double_occupy)(1);
  char* block = shmem_malloc(size);
  while (LOADED(cuda_double_blocked_calls)() == 0) usleep(100);
  shmem_free(block);
  shmem_barrier_all();
  LOADED(cuda_double_occupy)(0);
  gpu_heap(1);
  unsigned char is_resident = 1;
  CHECK(mincore(block + size / 2, 1, &is_resident) == 0 && (is_resident & 1) == 0);
  shmem_barrier_all();
  block = shmem_malloc(size);
  fill(block + size / 2, MiB, 1);
  CHECK(gets_pinned(gpu, block + size / 2));
  shmem_barrier_all();
  CHECK(holds(gpu, MiB, 1));

  /* Its windows are unpinned with no further call. */
  gpu_heap(1);
  const size_t objects = LOADED(cuda_double_objects)();
  shmem_free(block);
  while (LOADED(cuda_double_objects)() >= objects) usleep(1000);
  finish();
}

/* The program sleeps, so the progress thread runs these collectives of host memory. */
static void in_background(const char* unused) {
  (void)unused;
  enum { count = MiB / sizeof(long) };
  shmemx_req_h request;
  shmem_init();
  gpu_heap(MiB);
  long* const array = shmem_calloc(count, sizeof *array);
  const uint64_t before = LOADED(cuda_double_pointer_queries)();
  shmemx_long_sum_inscan_nb(SHMEM_TEAM_WORLD, array, array, count, &request);
  usleep(50000);
  shmemx_req_wait(&request);
  shmemx_long_alltoalls_nb(SHMEM_TEAM_WORLD, array, array, 1, 1, count / 2, &request);
  usleep(50000);
  shmemx_req_wait(&request);
  static long global[count];
  shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, global, global, count, &request);
  usleep(50000);
  shmemx_req_wait(&request);
  CHECK(LOADED(cuda_double_pointer_queries)() == before);
  finish();
}

/* A block is freed, and one that shares its pinned window stays. The limit lies inside the last. */
static void pins_follow_the_heap(const char* unused) {
  (void)unused;
  shmem_init();
  char* const gpu = gpu_heap(MiB);
  char* const kept = shmem_realloc(shmem_malloc((size_t)40 * MiB), MiB);
  CHECK(gets_pinned(gpu, kept) && gets_pinned(kept, gpu));
  char* const next = shmem_malloc((size_t)40 * MiB);
  char* const across = kept + (size_t)8 * MiB - KiB;
  CHECK(next < across && gets_pinned(gpu, next));
  gpu_heap(1);
  fill(across, MiB, 1);
  CHECK(pageable_in_put(gpu, across) == MiB - KiB);
  shmem_barrier_all();
  CHECK(holds(gpu, MiB, 1));
  finish();
}

/* The PEs cannot map each other's GPU heaps. */
static void between_gpus(const char* unused) {
  (void)unused;
  enum { size = 18 * MiB };
  shmem_init();
  char* const remote = gpu_heap(size);
  char* const local = cuda_malloc(size);
  char* const last = local + size - most_bytes;
  fill(last, most_bytes, (unsigned)shmem_my_pe());
  const uint64_t before = LOADED(cuda_double_host_bytes)();
  shmem_putmem(remote, local, size, next_pe());
  shmem_barrier_all();
  shmem_getmem(local, remote, size, shmem_my_pe());
  shmem_getmem(local, remote + size - most_bytes, most_bytes, next_pe());
  shmem_barrier_all();
  printf("the data %s\n",
         LOADED(cuda_double_host_bytes)() == before ? "stayed on the GPUs" : "was staged");
  CHECK(holds(last, most_bytes, (unsigned)previous_pe()));
  CHECK(holds(local, most_bytes, (unsigned)shmem_my_pe()));
  cuda_free(local);
  finish();
}

static pthread_barrier_t meeting;

static int stay_in_loader(struct dl_phdr_info* info, size_t size, void* unused) {
  (void)info, (void)size, (void)unused;
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
  return 1;
}

static void* hold_loader_lock(void* unused) {
  dl_iterate_phdr(stay_in_loader, NULL);
  return unused;
}

/* The driver is installed, and the program never loads it. */
static void no_loader_lock(const char* unused) {
  (void)unused;
  pthread_t thread;
  shmem_init();
  long* const word = shmem_calloc(1, sizeof *word);
  long* const value = mmap(NULL, KiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(value != MAP_FAILED && pthread_barrier_init(&meeting, NULL, 2) == 0);
  shmem_long_put(word, value, 1, shmem_my_pe());
  CHECK(pthread_create(&thread, NULL, hold_loader_lock, NULL) == 0);
  pthread_barrier_wait(&meeting);
  *value = 5;
  shmem_long_put(word, value, 1, shmem_my_pe());
  pthread_barrier_wait(&meeting);
  CHECK(pthread_join(thread, NULL) == 0 && *word == 5 && !driver_is_loaded());
  shmem_finalize();
}

const struct scenario cost_scenarios[] = {
    {"no_set_up", no_set_up},           {"pins_follow_the_heap", pins_follow_the_heap},
    {"pinned_later", pinned_later},     {"freed_while_pinning", freed_while_pinning},
    {"in_background", in_background},   {"between_gpus", between_gpus},
    {"no_loader_lock", no_loader_lock}, {NULL, NULL}};
