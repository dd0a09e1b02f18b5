// Atomics from the first PE on a word of the last. Each one moves the word from n to n + 1, so
// every fetched value is known.
#include <shmem.h>

#include "bench.h"

#define ON_WORD(trial, operation, ...)                                                 \
  ((trial).size == sizeof(int)                                                         \
       ? shmem_int_atomic_##operation((int*)(trial).dest, __VA_ARGS__, (trial).target) \
       : shmem_long_atomic_##operation((long*)(trial).dest, __VA_ARGS__, (trial).target))

static void add(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long i = 0; i < count; i++) ON_WORD(t, add, 1);
  shmem_quiet();
}

static void fetch_add(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long n = t.done; n < t.done + count; n++) {
    if (ON_WORD(t, fetch_add, 1) != n) trial->wrong++;
  }
}

static void busy_fetch_add(Trial* trial, long count) {
  against_busy_target(fetch_add, trial, count);
}

static void swap(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long n = t.done; n < t.done + count; n++) {
    if (ON_WORD(t, swap, n + 1) != n) trial->wrong++;
  }
}

static void compare_swap(Trial* trial, long count) {
  const Trial t = *trial;
  if (t.me != 0) return;
  for (long n = t.done; n < t.done + count; n++) {
    if (ON_WORD(t, compare_swap, n, n + 1) != n) trial->wrong++;
  }
}

static bool check_total(const Trial* trial) {
  if (trial->me != trial->target) return true;
  return (trial->size == sizeof(int) ? *(int*)trial->dest : *(long*)trial->dest) == trial->done;
}

static const size_t widths[] = {sizeof(int), sizeof(long), 0};

const Benchmark atomic_benchmarks[] = {
    {"add", "a stream of atomic adds, then quiet", ATOMIC, add, check_total, 0, widths, HOST_ONLY},
    {"fetch-add", "atomic fetch and add", ATOMIC, fetch_add, check_total, 0, widths, HOST_ONLY},
    {"busy-fetch-add", "the same while the target computes", ATOMIC, busy_fetch_add, check_total, 0,
     widths, HOST_ONLY},
    {"swap", "atomic swap", ATOMIC, swap, check_total, 0, widths, HOST_ONLY},
    {"compare-swap", "atomic compare and swap", ATOMIC, compare_swap, check_total, 0, widths,
     HOST_ONLY},
    {0},
};
