/* mistake NAME, on 3 PEs: makes the one mistake that is named. With "none" it goes to each edge
 * and stays within it. */
#include <pthread.h>

#include "scenario.h"

enum { length = 13 };

static long global_array[length];
static long lock;
static long work[SHMEM_BARRIER_SYNC_SIZE];
static long local[4 * length];

static bool is(const char* name) { return given(0, name); }

static void mismatch(long* from, long* to) {
  const bool odd_one = shmem_my_pe() == 1;
  shmem_team_t world = SHMEM_TEAM_WORLD;
  shmem_team_t twin;
  CHECK(shmem_team_split_strided(world, 0, 1, shmem_n_pes(), NULL, 0, &twin) == 0);

  if (odd_one && is("routine")) {
    shmem_long_fcollect(world, to, from, 1);
  } else if (odd_one && is("operation")) {
    shmem_long_max_reduce(world, to, from, 1);
  } else {
    shmem_long_sum_reduce(odd_one && is("team") ? twin : world, to, from, 1);
  }
  shmem_long_broadcast(world, to, from, odd_one && is("size") ? 3 : 2,
                       odd_one && is("root") ? 2 : 0);
  if (odd_one && is("malloc")) shmem_malloc(8);
  if (odd_one && is("finalize")) shmem_finalize();
  if (is("finalize_team")) odd_one ? shmem_finalize() : (void)shmem_team_sync(twin);
  shmem_barrier_all();
  /* Here the sizes may differ. */
  shmem_long_collect(world, to, from, odd_one ? 3 : 2);

  if (is("psync")) work[0] = SHMEM_SYNC_VALUE + 1;
  for (int i = 0; i < 3; ++i) shmem_barrier(0, 0, shmem_n_pes(), work);
  shmem_long_sum_reduce(world, to, from, length + is("reduce_past"));
}

static void overrun(long* block, long* freed) {
  shmem_long_put(block, local, length + is("put_past"), 1);
  shmem_long_get(local, block + 1, length - 1 + is("get_past"), 1);
  shmem_long_iput(block, local, 4, 1, 4 + is("stride_past"), 1);
  shmem_long_atomic_inc(block + length - 1 + is("atomic_past"), 1);
  shmem_long_put(global_array, local, length + is("global_past"), 1);
  if (is("put_freed")) shmem_long_p(freed, 1, 1);
  if (is("get_freed")) shmem_long_get(local, freed, 2, 1);
  if (is("atomic_freed")) shmem_long_atomic_fetch_add(freed, 1, 1);
  shmem_long_put_signal(block, local, 2 + is("signal_overlap"), (uint64_t*)block + 2, 1,
                        SHMEM_SIGNAL_SET, 1);
}

static void* put_on(void* context) {
  shmem_ctx_long_p(context, global_array, 1, 1);
  shmem_ctx_quiet(context);
  return NULL;
}

static void share_context(void) {
  shmem_ctx_t context;
  CHECK(shmem_ctx_create(is("private_context") ? SHMEM_CTX_PRIVATE : 0, &context) == 0);
  put_on(context);
  pthread_t other;
  CHECK(pthread_create(&other, NULL, put_on, context) == 0 && pthread_join(other, NULL) == 0);
  shmem_ctx_destroy(context);
}

static void pass_lock(void) {
  if (shmem_my_pe() == 1) shmem_set_lock(&lock);
  shmem_barrier_all();
  if (shmem_my_pe() == (is("foreign_lock") ? 0 : 1)) shmem_clear_lock(&lock);
  shmem_barrier_all();
  if (shmem_my_pe() == 0 && is("free_lock")) shmem_clear_lock(&lock);
}

void make_mistake(void) {
  int level;
  CHECK(shmem_init_thread(is("private_context") ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SERIALIZED,
                          &level) == 0);
  long* from = shmem_calloc(length, sizeof(long));
  long* freed = shmem_calloc(length, sizeof(long));
  long* to = shmem_calloc(length, sizeof(long));
  shmem_free(freed);
  if (is("double_free")) shmem_free(freed);
  if (is("inner_free")) shmem_free(from + 1);
  if (is("foreign_free")) shmem_free(global_array);

  mismatch(from, to);
  pass_lock();
  if (shmem_my_pe() == 0) {
    overrun(from, freed);
    share_context();
  }
  shmem_finalize();
}
