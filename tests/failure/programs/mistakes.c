/* mistake NAME, on 3 PEs: makes the one mistake that is named. With "none", "chain" and
 * "threads" it goes to each edge and stays within it. */
#include <pthread.h>

#include "failure.h"

enum { length = 13 };

static long global_array[length];
static long lock;
static long work[SHMEM_SYNC_SIZE];
static long local[4 * length];

static bool is(const char* name) { return given(0, name); }

static void mismatch(long* from, long* to) {
  const bool odd_one = shmem_my_pe() == 1;
  shmem_team_t world = SHMEM_TEAM_WORLD;
  shmem_team_t twin;
  CHECK(shmem_team_split_strided(world, 0, 1, shmem_n_pes(), NULL, 0, &twin) == 0);

  if (odd_one && is("routine")) {
    shmem_long_fcollect(world, to, from, 1);
  } else if (odd_one && is("type")) {
    shmem_double_sum_reduce(world, (double*)to, (double*)from, 1);
  } else if (odd_one && is("nothing")) {
    shmem_long_sum_reduce(world, to, from, 0);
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
  shmem_long_alltoalls(twin, to, from, odd_one && is("stride") ? 2 : 1, 1, 1);
  shmem_long_fcollect(twin, to, from, odd_one && is("team_size") ? 1 : 2);
  shmem_long_sum_inscan(SHMEM_TEAM_SHARED, to, from, odd_one && is("shared_size") ? 1 : 2);
  shmem_broadcast64(to, from, 1, odd_one && is("set_root"), 0, 0, shmem_n_pes(), work);
  shmem_barrier_all();
  if (is("finalize_set")) odd_one ? shmem_finalize() : shmem_sync(0, 0, shmem_n_pes(), work);
  /* Here the sizes may differ. */
  shmem_long_collect(world, to, from, odd_one ? 3 : 2);

  static long fresh[SHMEM_SYNC_SIZE];
  if (is("psync")) fresh[0] = SHMEM_SYNC_VALUE + 1;
  for (int i = 0; i < 3; ++i) shmem_barrier(0, 0, shmem_n_pes(), fresh);
  shmem_long_sum_reduce(world, to, from, length + is("reduce_past"));
}

/* Neither PE 0 nor PE 1 waits for the other, and the team is not used again. */
static void leave_a_message(long* from, long* to) {
  shmem_team_t pair;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &pair) == 0);
  const int me = shmem_my_pe();
  if (me == 2) return;
  if (me == 0 || !is("skipped")) shmem_long_broadcast(pair, to, from, 1, is("two_roots") ? me : 0);
  shmem_team_destroy(pair);
}

static void mismatch_nonblocking(long* from, long* to) {
  const bool odd_one = shmem_my_pe() == 1;
  shmemx_req_h request = SHMEMX_REQ_INVALID;
  if (odd_one && is("blocking")) {
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, to, from, 1);
  } else {
    const bool differs = odd_one && (is("nonblocking") || is("unwatched"));
    shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, to, from, differs ? 2 : 1, &request);
  }
  if (is("unwatched")) hold();
  shmemx_req_wait(&request);

  /* PE 1 does not start what the others wait for until they have come to another team. */
  if (odd_one && is("request_ring")) shmem_barrier(0, 0, 3, work);
  shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &request);
  shmemx_req_wait(&request);
}

/* The root is far ahead by the time that the mismatch is seen. */
static void mismatch_in_a_loop(long* from, long* to) {
  for (int i = 0; i < 600; ++i) {
    const bool differs = i == 300 && shmem_my_pe() == 1 && is("loop");
    shmem_long_broadcast(SHMEM_TEAM_WORLD, to, from, differs ? 5 : 4, 0);
  }
}

/* The work is shared out differently for each size. */
static void mismatch_large(void) {
  enum { large = 1 << 17 };
  long* block = shmem_calloc(large, sizeof(long));
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block,
                        shmem_my_pe() == 1 && is("large") ? 1 : large);
  shmem_free(block);
}

/* Three teams of two PEs. In the ring each PE first waits for its successor. Otherwise PE 0 is so
 * late that the others wait in a chain for longer than it takes to look for a deadlock. */
static void wait_in_pairs(void) {
  shmem_team_t pairs[3];
  for (int i = 0; i < 3; ++i) {
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, i, i < 2 ? 1 : -2, 2, NULL, 0, &pairs[i]) ==
          0);
  }
  if (is("ring")) shmem_team_sync(pairs[shmem_my_pe()]);
  if (is("chain") && shmem_my_pe() == 0) sleep(2);
  for (int i = 0; i < 3; ++i) {
    if (pairs[i] != SHMEM_TEAM_INVALID) shmem_team_sync(pairs[i]);
  }
}

static void* sync_late(void* team) {
  sleep(2);
  shmem_team_sync(team);
  return NULL;
}

/* The PEs wait for each other on two teams, but a second thread of each breaks the circle. */
static void cross_with_threads(void) {
  shmem_team_t twins[2];
  for (int i = 0; i < 2; ++i) {
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 3, NULL, 0, &twins[i]) == 0);
  }
  const int first = shmem_my_pe() == 1;
  pthread_t other;
  if (is("threads")) CHECK(pthread_create(&other, NULL, sync_late, twins[1 - first]) == 0);
  shmem_team_sync(twins[first]);
  if (is("threads")) CHECK(pthread_join(other, NULL) == 0);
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

static void make_mistake(const char* unused) {
  (void)unused;
  int level;
  const bool crossing = is("threads") || is("no_threads");
  CHECK(shmem_init_thread(
            is("private_context") || crossing ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SERIALIZED,
            &level) == 0);
  long* from = shmem_calloc(length, sizeof(long));
  long* freed = shmem_calloc(length, sizeof(long));
  long* to = shmem_calloc(length, sizeof(long));
  shmem_free(freed);
  if (is("double_free")) shmem_free(freed);
  if (is("inner_free")) shmem_free(from + 1);
  if (is("foreign_free")) shmem_free(global_array);

  if (crossing) cross_with_threads();
  mismatch(from, to);
  mismatch_large();
  leave_a_message(from, to);
  mismatch_nonblocking(from, to);
  mismatch_in_a_loop(from, to);
  wait_in_pairs();
  pass_lock();
  if (shmem_my_pe() == 0) {
    overrun(from, freed);
    share_context();
  }
  shmem_finalize();
}

const struct scenario mistake_scenarios[] = {{"mistake", make_mistake}, {NULL, NULL}};
