/* NICs that reach GPU memory. */
#include "cuda/double/controls.h"
#include "gpu.h"

static void in_place(const char* unused) {
  (void)unused;
  shmem_init();
  char* const remote = gpu_heap(MiB);
  char* const pool = cuda_malloc(2 * MiB);
  char* const locals[] = {gpu_heap(MiB), pool + 264};
  CHECK(shmemx_query_grant(remote) == SHMEMX_GRANT_PINNED);
  CHECK(shmemx_query_grant(locals[1]) == SHMEMX_GRANT_NONE);
  CHECK(shmemx_buffer_register(locals[1], MiB, 0) == 0);
  for (unsigned i = 0; i < 2; ++i) {
    fill(locals[i], MiB, i);
    shmem_putmem(remote, locals[i], MiB, next_pe());
    shmem_barrier_all();
    fill(locals[i], MiB, 9);
    shmem_getmem(locals[i], remote, MiB, next_pe());
    CHECK(holds(remote, MiB, i) && holds(locals[i], MiB, i));
    shmem_barrier_all();
  }
  CHECK(counter("gpu_bytes") == 0);
  CHECK(shmemx_buffer_release(locals[1]) == 0);
  cuda_free(pool);
  finish();
}

enum way { barrier, sync_all, signal_wait, wait_until, test, lock, reduction, get, get_nbi, ways };

/* PE 0 writes `value` to PE 1's word, or PE 1 fetches it from PE 0's; then PE 1 learns of that. */
static void hand_over(enum way way, uint64_t* word, uint64_t value) {
  static uint64_t flag, total;
  static long guard;
  const bool sends = shmem_my_pe() == 0, receives = shmem_my_pe() == 1;
  if (way == lock && sends) shmem_set_lock(&guard);
  shmem_barrier_all();
  /* Nothing is sent until the barrier's own flush is over. */
  if (receives) shmem_uint64_p(&flag, value, 0);
  if (sends) shmem_uint64_wait_until(&flag, SHMEM_CMP_EQ, value);
  if (sends && way < get)
    shmem_uint64_put_signal(word, &value, 1, &flag, value, SHMEM_SIGNAL_SET, 1);
  if (sends) shmem_quiet();
  if (way == barrier) shmem_barrier_all();
  if (way == sync_all) shmem_sync_all();
  if (way == reduction) shmem_uint64_sum_reduce(SHMEM_TEAM_WORLD, &total, &total, 1);
  if (way == lock && receives) shmem_set_lock(&guard);
  if (way == lock && (sends || receives)) shmem_clear_lock(&guard);
  if (!receives) return;
  if (way == signal_wait) shmem_signal_wait_until(&flag, SHMEM_CMP_EQ, value);
  if (way == wait_until) shmem_uint64_wait_until(&flag, SHMEM_CMP_EQ, value);
  while (way == test && !shmem_uint64_test(&flag, SHMEM_CMP_EQ, value)) {
  }
  if (way == get) shmem_getmem(word, word, 8 * KiB, 0);
  if (way == get_nbi) {
    shmem_getmem_nbi(word, word, 8 * KiB, 0);
    shmem_quiet();
  }
}

/* A kernel that is already running must see what the host has been told is there. */
static void flushes(const char* unused) {
  (void)unused;
  shmem_init();
  uint64_t* const word = (uint64_t*)gpu_heap(8 * KiB);
  CHECK(shmemx_query_grant(word) == SHMEMX_GRANT_PINNED);
  for (enum way way = barrier; way < ways; ++way) {
    const uint64_t value = 100 + way;
    if (shmem_my_pe() == 0) copy(word, &value, sizeof value);
    LOADED(cuda_double_start_polling)(word);
    hand_over(way, word, value);
    EXPECT(LOADED(cuda_double_stop_polling)() == value, "way %d", (int)way);
    shmem_barrier_all();
  }
  static long never;
  const uint64_t before = LOADED(cuda_double_flushes)();
  CHECK(!shmem_long_test(&never, SHMEM_CMP_EQ, 1));
  CHECK(LOADED(cuda_double_flushes)() == before);
  finish();
}

const struct scenario gpudirect_scenarios[] = {
    {"in_place", in_place}, {"flushes", flushes}, {NULL, NULL}};
