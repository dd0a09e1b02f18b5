/* Makes the one mistake that its argument names, on PE 0, while the others wait in a barrier. */
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job/programs/scenario.h"

static const char* wanted;
static long words[4];
static uint64_t signals[2];
static const long constant = 1;

static int is(const char* name) { return strcmp(name, wanted) == 0; }

static void misuse_transfers(long* heap) {
  long local[4] = {0};
  if (is("stride")) shmem_long_iput(heap, local, 0, 1, 2, 1);
  if (is("negative stride")) shmem_long_iget(local, heap, 1, -1, 2, 1);
  if (is("overlapping blocks")) shmem_long_ibput(heap, local, 2, 1, 2, 2, 1);
  if (is("long stride")) shmem_long_iput(heap, local, 1L << 40, 1, 2, 1);
  if (is("overflowing stride")) shmem_long_iget(local, heap, 1, PTRDIFF_MAX, 4, 1);
  if (is("negative count")) shmem_long_put(heap, local, (size_t)-1, 1);
  if (is("wrapping count")) shmem_long_get(local, heap, ((size_t)1 << 61) + 1, 1);
  if (is("constant")) shmem_long_p((long*)&constant, 2, 1);
  if (is("signal op")) shmem_long_put_signal(heap, local, 1, signals, 1, 9, 1);
  if (is("private signal")) shmem_long_put_signal_nbi(heap, local, 1, (uint64_t*)local, 1, 0, 1);
  if (is("misaligned signal")) shmem_signal_add((uint64_t*)((char*)signals + 4), 1, 1);
  if (is("misaligned atomic")) shmem_int_atomic_inc((int*)((char*)heap + 2), 1);
  if (is("private atomic")) shmem_long_atomic_fetch(local, 1);
  if (is("atomic pe")) shmem_long_fadd(heap, 1, -1);
  if (is("null fetch")) shmem_long_atomic_swap_nbi(NULL, heap, 1, 1);
  if (is("quiet pe")) shmem_pe_quiet((int[]){1, 2}, 2);
}

static void misuse_waits_and_locks(long* heap) {
  long local = 0;
  if (is("comparison")) shmem_long_wait_until(words, 17, 0);
  if (is("private wait")) shmem_long_test(&local, SHMEM_CMP_EQ, 0);
  if (is("null indices")) shmem_long_test_some(words, 4, NULL, NULL, SHMEM_CMP_EQ, 0);
  if (is("null values")) shmem_long_wait_until_any_vector(words, 4, NULL, SHMEM_CMP_EQ, NULL);
  if (is("private lock")) shmem_set_lock(&local);
  if (is("lock not held")) shmem_clear_lock(heap);
  if (is("lock twice")) {
    shmem_set_lock(heap);
    shmem_set_lock(heap);
  }
}

static void misuse_contexts(long* heap, shmem_team_t alone) {
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  if (is("invalid context")) shmem_ctx_long_p(ctx, heap, 1, 1);
  if (is("no context")) shmem_ctx_quiet((shmem_ctx_t)heap);
  if (is("context options")) shmem_ctx_create(64, &ctx);
  if (is("no team")) shmem_team_create_ctx((shmem_team_t)heap, 0, &ctx);
  if (is("destroy default")) shmem_ctx_destroy(SHMEM_CTX_DEFAULT);
  if (is("session config")) {
    shmem_ctx_session_start(SHMEM_CTX_DEFAULT, 0, NULL, SHMEM_CTX_SESSION_TOTAL_OPS);
  }
  shmem_team_create_ctx(alone, 0, &ctx);
  if (is("pe outside team")) shmem_ctx_long_g(ctx, heap, 1);
  shmem_team_destroy(alone);
  /* Another takes the dead one's place. */
  shmem_ctx_t other = SHMEM_CTX_INVALID;
  shmem_ctx_create(0, &other);
  if (is("dead context")) shmem_ctx_long_atomic_inc(ctx, heap, 0);
}

static void misuse_heap(long* heap) {
  if (is("alignment")) shmem_align(24, 8);
  if (is("free inside")) shmem_free(heap + 1);
  if (is("foreign realloc")) shmem_realloc(words, 8);
}

static shmemx_queue_t queue;

static void handle(const void* items, size_t count, int from_pe, void* arg) {
  (void)items, (void)count, (void)from_pe, (void)arg;
  if (is("drain in handler")) shmemx_queue_drain(queue);
}

static void misuse_queues(void) {
  shmem_team_t alone = SHMEM_TEAM_INVALID;
  shmemx_queue_t other = SHMEMX_QUEUE_INVALID;
  const size_t size = is("item sizes") ? 8 + shmem_my_pe() : 8;
  CHECK((shmemx_queue_create(SHMEM_TEAM_WORLD, size, handle, NULL, &other) != 0) ==
        is("item sizes"));
  shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &alone);
  if (alone == SHMEM_TEAM_INVALID) return;
  if (is("item size")) CHECK(shmemx_queue_create(alone, 0, handle, NULL, &queue) != 0);
  if (is("null handler")) CHECK(shmemx_queue_create(alone, 8, NULL, NULL, &queue) != 0);
  if (is("invalid queue")) shmemx_queue_push(queue, words, 0);
  if (is("undrained at finalize")) shmemx_queue_push(other, words, 1);
  CHECK(shmemx_queue_create(alone, 8, handle, NULL, &queue) == 0);
  shmemx_queue_push(queue, words, 0);
  if (is("queue pe")) shmemx_queue_push(queue, words, 1);
  if (is("null item")) shmemx_queue_push(queue, NULL, 0);
  if (!is("undrained team")) shmemx_queue_drain(queue);
  shmem_team_destroy(alone);
  if (is("dead queue")) shmemx_queue_push(queue, words, 0);
}

/* These return a code. The program goes on only if that was a refusal. */
static int extensions_refuse(void) {
  static const long both = SHMEMX_REGISTER_PINNED | SHMEMX_REGISTER_ON_DEMAND;
  char buffer[100];
  if (is("both flags")) return shmemx_buffer_register(buffer, sizeof buffer, both);
  if (is("empty buffer")) return shmemx_buffer_register(buffer, 0, 0);
  if (is("symmetric buffer")) return shmemx_buffer_register(words, sizeof words, 0);
  if (is("unknown buffer")) return shmemx_buffer_release(buffer);
  return 1;
}

static void misbehave_at_exit(void) {
  shmem_finalize();
  printf("the handler of PE %d ran\n", shmem_my_pe());
  if (is("exit, then barrier")) shmem_barrier_all();
  if (is("exit, then block")) pause();
}

static void misuse(const char* name) {
  wanted = name;
  shmem_init();
  long* heap = shmem_calloc(4, sizeof *heap);
  long* other = shmem_malloc(sizeof *other);
  long* freed = shmem_malloc(sizeof *freed);
  shmem_free(freed);
  shmem_team_t alone = SHMEM_TEAM_INVALID;
  shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &alone);

  /* These take every PE. */
  if (is("different blocks")) shmem_free(shmem_my_pe() == 0 ? heap : other);
  if (is("different calls")) shmem_my_pe() == 0 ? shmem_free(heap) : (void)shmem_malloc(8);
  if (is("different alignments")) shmem_align((size_t)64 << shmem_my_pe(), 8);
  misuse_queues();

  if (shmem_my_pe() == 0) {
    int level = 0;
    if (is("thread level")) shmem_init_thread(4, &level);
    if (is("double free")) shmem_free(freed);
    if (strncmp(wanted, "exit", 4) == 0 && atexit(misbehave_at_exit) == 0) shmem_global_exit(6);
    misuse_transfers(heap);
    misuse_waits_and_locks(heap);
    misuse_contexts(heap, alone);
    misuse_heap(heap);
    CHECK(extensions_refuse());
  }
  shmem_finalize();
}

const struct scenario misuse_scenarios[] = {{"misuse", misuse}, {NULL, NULL}};
