/* late KIND [last], on 4 PEs: some keep PE 0 waiting until the test releases them. Then all finish.
 * With "last", PE 0 starts to wait only when it is released too. */
#include "failure.h"

enum { length = 1 << 16 };

static long work[SHMEM_BARRIER_SYNC_SIZE];
static long awaited_flag = 5;
static long contested_lock;
static long sum;
static long addend = 1;

static void hold_if(bool late) {
  if (late) hold();
}

static void wait_for_word(long* flag) {
  if (shmem_my_pe() == 0) {
    while (given(0, "test") && !shmem_long_test(flag, SHMEM_CMP_GE, 77)) continue;
    while (given(0, "fetch") && shmem_long_atomic_fetch(flag, 1) != 77) continue;
    shmem_long_wait_until(flag, SHMEM_CMP_GE, 77);
  }
  if (shmem_my_pe() != 2) return;
  hold();
  for (int pe = 0; pe < 2; ++pe) shmem_long_atomic_set(flag, 77, pe);
}

static void wait_for_lock(void) {
  if (shmem_my_pe() == 2) shmem_set_lock(&contested_lock);
  shmem_barrier_all();
  hold_if(shmem_my_pe() == 2);
  if (shmem_my_pe() == 0) shmem_set_lock(&contested_lock);
  if (shmem_my_pe() % 2 == 0) shmem_clear_lock(&contested_lock);
}

static void reduce_in(shmem_team_t even) {
  if (even == SHMEM_TEAM_INVALID) return;
  hold_if(shmem_my_pe() == 2);
  CHECK(shmem_long_sum_reduce(even, &sum, &addend, 1) == 0 && sum == 2);
}

static void put_and_compute(long* bulk, size_t count) {
  if (shmem_my_pe() == 2) {
    shmem_long_wait_until(&bulk[count - 1], SHMEM_CMP_EQ, 1);
    shmem_long_p(&awaited_flag, 77, 0);
  }
  if (shmem_my_pe() != 0) return;
  bulk[count - 1] = 1;
  hold();
  shmem_long_put(bulk, bulk, count, 2);
  while (__atomic_load_n(&awaited_flag, __ATOMIC_ACQUIRE) != 77) usleep(10000);
}

static void be_late(const char* unused) {
  (void)unused;
  if (given(0, "init")) {
    announce_as(3);
    hold();
  }
  shmem_init();
  const int me = shmem_my_pe();
  shmem_team_t even;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, 2, NULL, 0, &even) == 0);
  long* block = shmem_calloc(length, sizeof *block);
  block[3] = 6;
  const size_t count = given(0, "held") ? 4 << 20 : 0; /* more than the sockets take */
  long* bulk = shmem_calloc(count, sizeof *bulk);
  /* Each call gets only a few reports, and no test is of this one. */
  shmem_team_sync(SHMEM_TEAM_WORLD);
  announce();
  hold_if(me == 0 && given(1, "last"));

  if (given(0, "barrier")) {
    hold_if(me % 2 == 1);
    shmem_barrier_all();
  }
  if (given(0, "large")) {
    hold_if(me % 2 == 1);
    CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block, length) == 0 && block[3] == 24);
  }
  if (given(0, "set") && me != 3) {
    hold_if(me == 1);
    shmem_barrier(0, 0, 3, work);
  }
  if (given(0, "crowd")) {
    hold_if(me == 1);
    shmem_sync_all();
  }
  if (given(0, "team")) reduce_in(even);
  if (given(0, "global") || given(0, "test") || given(0, "fetch")) wait_for_word(&awaited_flag);
  if (given(0, "heap")) wait_for_word(&block[3]);
  if (given(0, "lock")) wait_for_lock();
  if (given(0, "transfer") && me == 0) {
    hold();
    CHECK(shmem_long_g(&block[3], 2) == 6);
  }
  if (given(0, "held")) put_and_compute(bulk, count);
  shmem_finalize();
}

const struct scenario hang_scenarios[] = {{"late", be_late}, {NULL, NULL}};
