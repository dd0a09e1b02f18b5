// Collectives of longs over all PEs. The size is what each PE gives, or for alltoall what it gives
// to each other PE. The driver runs them one at a time, with a barrier after each.
#include <shmem.h>

#include "bench.h"

static size_t words(const Trial* trial) { return trial->size / sizeof(long); }

#if SHMEM_MAJOR_VERSION > 1 || SHMEM_MINOR_VERSION >= 5

#define ON_ALL(name, ...) \
  shmem_long_##name(SHMEM_TEAM_WORLD, trial->dest, trial->source, __VA_ARGS__)

static int sum(const Trial* trial) { return ON_ALL(sum_reduce, words(trial)); }

#else  // a library from before teams

static long sync_words[SHMEM_SYNC_SIZE];

__attribute__((constructor)) static void reset_sync_words(void) {
  for (int i = 0; i < SHMEM_SYNC_SIZE; i++) sync_words[i] = SHMEM_SYNC_VALUE;
}

#define ON_ALL(name, ...) \
  (shmem_##name##64(trial->dest, trial->source, __VA_ARGS__, 0, 0, trial->pes, sync_words), 0)

// With two PEs or more, the half of the source buffer that is not summed serves as work array.
static int sum(const Trial* trial) {
  shmem_long_sum_to_all(trial->dest, trial->source, (int)words(trial), 0, 0, trial->pes,
                        (long*)trial->source + words(trial), sync_words);
  return 0;
}

#endif

static void barrier(Trial* trial, long count) {
  for (long i = 1; i < count; i++) shmem_barrier_all();
  shmem_long_p(trial->dest, trial->done + count, (trial->me + 1) % trial->pes);
  shmem_barrier_all();
  if (*(long*)trial->dest != trial->done + count) trial->wrong++;
}

static void broadcast(Trial* trial, long count) {
  while (count-- > 0) trial->wrong += ON_ALL(broadcast, words(trial), 0) != 0;
}

static void reduce(Trial* trial, long count) {
  while (count-- > 0) trial->wrong += sum(trial) != 0;
}

static void collect(Trial* trial, long count) {
  while (count-- > 0) trial->wrong += ON_ALL(collect, words(trial)) != 0;
}

static void fcollect(Trial* trial, long count) {
  while (count-- > 0) trial->wrong += ON_ALL(fcollect, words(trial)) != 0;
}

static void alltoall(Trial* trial, long count) {
  while (count-- > 0) trial->wrong += ON_ALL(alltoall, words(trial)) != 0;
}

static bool check_barrier(const Trial* trial) { return *(long*)trial->dest == trial->done; }

static bool check_broadcast(const Trial* trial) {
  return trial->me == 0 || holds_pattern(trial->dest, trial->size, 0, 0);
}

static bool check_reduce(const Trial* trial) {
  for (size_t i = 0; i < words(trial); i++) {
    unsigned long total = 0;  // it wraps with many PEs
    for (int pe = 0; pe < trial->pes; pe++) total += pattern(pe, i);
    if (((const unsigned long*)trial->dest)[i] != total) return false;
  }
  return true;
}

static bool holds_block_of_each(const Trial* trial, size_t first_word) {
  for (int pe = 0; pe < trial->pes; pe++) {
    const long* block = (const long*)trial->dest + pe * words(trial);
    if (!holds_pattern(block, trial->size, pe, first_word)) return false;
  }
  return true;
}

static bool check_collect(const Trial* trial) { return holds_block_of_each(trial, 0); }

static bool check_alltoall(const Trial* trial) {
  return holds_block_of_each(trial, trial->me * words(trial));
}

static const size_t no_size[] = {0};

const Benchmark collective_benchmarks[] = {
    {"barrier", "shmem_barrier_all", BARRIER, barrier, check_barrier, 0, no_size, HOST_ONLY},
    {"broadcast", "from the first PE", COLLECTIVE, broadcast, check_broadcast, sizeof(long), NULL,
     OUTWARD},
    {"reduce", "sum of longs", COLLECTIVE, reduce, check_reduce, sizeof(long), NULL, OUTWARD},
    {"collect", "blocks that may differ", COLLECTIVE, collect, check_collect, sizeof(long), NULL,
     OUTWARD},
    {"fcollect", "blocks of one size", COLLECTIVE, fcollect, check_collect, sizeof(long), NULL,
     OUTWARD},
    {"alltoall", "a block for each PE", COLLECTIVE, alltoall, check_alltoall, sizeof(long), NULL,
     OUTWARD},
    {0},
};
