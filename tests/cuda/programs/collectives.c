/* Every collective, with either buffer or both on the GPU, against a model on the host. */
#include <time.h>

#include "gpu.h"

enum { most_pes = 5, most_count = 40000, words = 3 * most_pes * most_count + 8 };

enum collective {
  broadcast,
  collect,
  fcollect,
  alltoall,
  alltoalls,
  sum,
  inscan,
  exscan,
  old_broadcast,
  old_sum,
  collectives
};
static const char* const names[] = {"broadcast",   "collect",    "fcollect",   "alltoall",
                                    "alltoalls",   "sum_reduce", "sum_inscan", "sum_exscan",
                                    "broadcast64", "sum_to_all"};

static long sync_words[SHMEM_SYNC_SIZE];
static long *work, *source, *wanted;

static long given(int pe, size_t at) { return (long)(at * 7919 % 100003) * (pe + 2) + pe; }

static size_t collected_from(int pe, size_t count) { return pe == 1 ? count / 2 : count; }

static int call(enum collective which, shmem_team_t team, long* to, long* from, size_t count) {
  const int me = shmem_team_my_pe(team), pes = shmem_team_n_pes(team);
  switch (which) {
    case broadcast: return shmem_long_broadcast(team, to, from, count, pes - 1);
    case collect: return shmem_long_collect(team, to, from, collected_from(me, count));
    case fcollect: return shmem_long_fcollect(team, to, from, count);
    case alltoall: return shmem_long_alltoall(team, to, from, count);
    case alltoalls: return shmem_long_alltoalls(team, to, from, 3, 2, count);
    case sum: return shmem_long_sum_reduce(team, to, from, count);
    case inscan: return shmem_long_sum_inscan(team, to, from, count);
    case exscan: return shmem_long_sum_exscan(team, to, from, count);
    case old_broadcast:
      shmem_broadcast64(to, from, count, pes - 1, 0, 0, pes, sync_words);
      return 0;
    default: shmem_long_sum_to_all(to, from, (int)count, 0, 0, pes, work, sync_words); return 0;
  }
}

/* The progress thread does the work, since this one only sleeps at first. */
static int call_nonblocking(enum collective which, shmem_team_t team, long* to, long* from,
                            size_t count) {
  const int me = shmem_team_my_pe(team), pes = shmem_team_n_pes(team);
  shmemx_req_h it;
  switch (which) {
    case broadcast: shmemx_long_broadcast_nb(team, to, from, count, pes - 1, &it); break;
    case collect: shmemx_long_collect_nb(team, to, from, collected_from(me, count), &it); break;
    case alltoalls: shmemx_long_alltoalls_nb(team, to, from, 3, 2, count, &it); break;
    case sum: shmemx_long_sum_reduce_nb(team, to, from, count, &it); break;
    default: return call(which, team, to, from, count);
  }
  nanosleep(&(struct timespec){0, 2000000}, NULL);
  return shmemx_req_wait(&it);
}

static void model(enum collective which, int me, int pes, long* to, size_t count) {
  const int summed = which == inscan ? me + 1 : which == exscan ? me : pes;
  if (which == broadcast || which == old_broadcast) {
    if (which == old_broadcast && me == pes - 1) return;
    for (size_t i = 0; i < count; ++i) to[i] = given(pes - 1, i);
  } else if (which >= sum) {
    memset(to, 0, count * sizeof *to);
    for (int pe = 0; pe < summed; ++pe) {
      for (size_t i = 0; i < count; ++i) to[i] += given(pe, i);
    }
  } else {
    const size_t first = which >= alltoall ? (size_t)me * count : 0;
    for (int pe = 0; pe < pes; ++pe) {
      const size_t taken = which == collect ? collected_from(pe, count) : count;
      for (size_t i = first; i < first + taken; ++i, to += which == alltoalls ? 3 : 1) {
        *to = given(pe, which == alltoalls ? 2 * i : i);
      }
    }
  }
}

static void run(enum collective which, shmem_team_t team, long* to, long* from, size_t count) {
  if (!chosen() || team == SHMEM_TEAM_INVALID) return;
  const int me = shmem_team_my_pe(team), pes = shmem_team_n_pes(team);
  const size_t used = (which == alltoalls ? 3 : 1) * (size_t)pes * count + 8,
               size = used * sizeof(long);
  for (size_t i = 0; i < used; ++i) source[i] = given(me, i);
  memcpy(wanted, to == from ? (const char*)source : pattern(which), size);
  copy(to, wanted, size);
  copy(from, source, size);
  model(which, me, pes, wanted, count);
  shmem_team_sync(team);
  CHECK((team == SHMEM_TEAM_WORLD ? call : call_nonblocking)(which, team, to, from, count) == 0);
  EXPECT(equals(to, wanted, size) && (to == from || equals(from, source, size)),
         "%s of %zu on %d PEs, on the GPU: dest %d, source %d", names[which], count, pes,
         is_on_gpu(to), is_on_gpu(from));
  shmem_team_sync(team);
}

static void all(const char* unused) {
  (void)unused;
  static const size_t counts[] = {1, 700, most_count};
  shmem_init();
  CHECK(shmem_n_pes() <= most_pes);
  for (int i = 0; i < SHMEM_SYNC_SIZE; ++i) sync_words[i] = SHMEM_SYNC_VALUE;
  long* const gpu = (long*)gpu_heap(3 * sizeof(long) * words);
  long* const host = shmem_malloc(sizeof(long) * words);
  source = malloc(sizeof(long) * words);
  wanted = malloc(sizeof(long) * words);
  work = gpu + 2 * (size_t)words;
  shmem_team_t rest = SHMEM_TEAM_INVALID;
  CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 1, shmem_n_pes() - 1, NULL, 0, &rest) == 0);
  for (enum collective which = broadcast; which < collectives; ++which) {
    for (size_t i = 0; i < LENGTH(counts); ++i) {
      const size_t count = which == alltoalls ? (counts[i] + 19) / 20 : counts[i];
      run(which, SHMEM_TEAM_WORLD, gpu, gpu + words, count);
      run(which, SHMEM_TEAM_WORLD, gpu, host, count);
      run(which, SHMEM_TEAM_WORLD, host, gpu, count);
      if (which >= sum && which != old_broadcast) run(which, SHMEM_TEAM_WORLD, gpu, gpu, count);
      if (which < old_broadcast) run(which, rest, gpu + 1, gpu + words, count);
    }
  }
  finish();
}

const struct scenario collective_scenarios[] = {{"collectives", all}, {NULL, NULL}};
