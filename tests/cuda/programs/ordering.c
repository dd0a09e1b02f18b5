/* Fences, completion and progress, where a copy engine and the CPU both write. */
#include <pthread.h>
#include <sched.h>

#include "gpu.h"

/* There are more threads than the library has bounce buffers. */
enum { large = 600 * KiB, threads = 6 };

static long flag;

/* Each way of saying "the data is there" must not overtake it. */
static void announce(unsigned way, shmem_ctx_t ctx, long value) {
  if (way % 3 == 0) shmem_ctx_fence(ctx);
  if (way % 3 == 1) shmem_ctx_quiet(ctx);
  if (way % 3 == 2) shmem_ctx_pe_quiet(ctx, (int[]){next_pe()}, 1);
  if (way / 3 % 2 == 0) {
    shmem_ctx_long_p(ctx, &flag, value, next_pe());
  } else {
    shmem_ctx_long_atomic_set(ctx, &flag, value, next_pe());
  }
}

static void later_wins(shmem_ctx_t ctx, char* to, char* first, char* second, long* turn) {
  for (unsigned way = 0; way < 6; ++way) {
    ++*turn;
    if (!chosen()) continue;
    const unsigned seed = (unsigned)*turn * 2;
    const size_t size = way < 3 ? large : 100, head = way % 2 == 0 ? 8 : size / 2;
    fill(first, size, seed);
    fill(second, head, seed + 1);
    shmem_barrier_all();
    shmem_ctx_putmem_nbi(ctx, to, first, size, next_pe());
    shmem_ctx_fence(ctx);
    shmem_ctx_putmem_nbi(ctx, to, second, head, next_pe());
    announce(way, ctx, *turn);
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, *turn);
    EXPECT(holds(to, head, seed + 1) && equals(to + head, pattern(seed) + head, size - head),
           "turn %ld", *turn);
    shmem_ctx_quiet(ctx);
  }
}

static void fences(const char* unused) {
  (void)unused;
  shmem_init();
  char* buffers[3][2];
  for (int i = 0; i < 3; ++i) {
    buffers[i][0] = shmem_malloc(large);
    buffers[i][1] = gpu_heap(large);
  }
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
  long turn = 0;
  for (int kinds = 1; kinds < 8; ++kinds) {
    later_wins(kinds % 3 == 0 ? ctx : SHMEM_CTX_DEFAULT, buffers[0][kinds & 1],
               buffers[1][kinds >> 1 & 1], buffers[2][kinds >> 2], &turn);
  }

  shmem_barrier_all();
  fill(buffers[1][1], large, 5);
  shmem_ctx_putmem_nbi(ctx, buffers[0][1], buffers[1][1], large, next_pe());
  shmem_ctx_destroy(ctx);
  shmem_sync_all();
  CHECK(holds(buffers[0][1], large, 5));
  finish();
}

/* Neither PE is in the library while the other needs it. */
static void progress(const char* unused) {
  (void)unused;
  static uint64_t arrived, answered;
  shmem_init();
  char* const block = gpu_heap(3 * MiB);
  char* const local = cuda_malloc(3 * MiB);
  fill(block, 3 * MiB, (unsigned)shmem_my_pe());
  shmem_barrier_all();
  if (shmem_my_pe() == 0) {
    shmem_getmem(local, block, 3 * MiB, 1);
    CHECK(holds(local, 3 * MiB, 1));
    shmem_putmem_signal_nbi(block, block, 3 * MiB, &arrived, 1, SHMEM_SIGNAL_SET, 1);
    while (__atomic_load_n(&answered, __ATOMIC_ACQUIRE) == 0) sched_yield();
  } else if (shmem_my_pe() == 1) {
    while (__atomic_load_n(&arrived, __ATOMIC_ACQUIRE) == 0) sched_yield();
    CHECK(holds(block, 3 * MiB, 0));
    shmem_signal_set(&answered, 1, 0);
  }
  shmem_barrier_all();
  cuda_free(local);
  finish();
}

struct errand {
  pthread_t thread;
  bool own_context;
  char *remote, *source, *landing;
};

/* The thread has no CUDA context, and must be left without one. */
static void* run_errand(void* argument) {
  const struct errand* errand = argument;
  shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
  if (errand->own_context) CHECK(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx) == 0);
  for (size_t at = 0, size = 1; at < large; at += size, size = size * 3 / 2 + 1) {
    if (size > large - at) size = large - at;
    shmem_ctx_putmem_nbi(ctx, errand->remote + at, errand->source + at, size, next_pe());
    shmem_ctx_quiet(ctx);
    shmem_ctx_getmem(ctx, errand->landing + at, errand->remote + at, size, next_pe());
  }
  if (errand->own_context) shmem_ctx_destroy(ctx);
  CUcontext current = NULL;
  CUDA(cuCtxGetCurrent, &current);
  CHECK(current == NULL);
  return NULL;
}

static void many_threads(const char* unused) {
  (void)unused;
  int provided = 0;
  CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
  struct errand errands[threads];
  for (unsigned i = 0; i < threads; ++i) {
    errands[i] = (struct errand){.own_context = i == 0, .remote = gpu_heap(large)};
    errands[i].source = cuda_malloc(large);
    errands[i].landing = gpu_heap(large);
    fill(errands[i].source, large, i);
  }
  for (struct errand* each = errands; each < errands + threads; ++each) {
    CHECK(pthread_create(&each->thread, NULL, run_errand, each) == 0);
  }
  for (unsigned i = 0; i < threads; ++i) {
    CHECK(pthread_join(errands[i].thread, NULL) == 0);
    CHECK(holds(errands[i].landing, large, i));
    cuda_free(errands[i].source);
  }
  finish();
}

const struct scenario ordering_scenarios[] = {
    {"fences", fences}, {"progress", progress}, {"threads", many_threads}, {NULL, NULL}};
