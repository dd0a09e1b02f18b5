/* The timed loops, from PE 0 to PE 1. */
#include <shmem.h>
#include <string.h>

#include "compare.h"

static uint64_t signal_word;

static void put_signal(void* dest, const void* source, size_t size, int pe) {
  shmem_putmem_signal(dest, source, size, &signal_word, size, SHMEM_SIGNAL_SET, pe);
  shmem_quiet();
}

const struct library transom = {.allocate = gpu_symmetric,
                                .free = shmem_free,
                                .put = shmem_putmem,
                                .get = shmem_getmem,
                                .put_nbi = shmem_putmem_nbi,
                                .get_nbi = shmem_getmem_nbi,
                                .iput64 = shmem_iput64,
                                .put_signal = put_signal,
                                .quiet = shmem_quiet,
                                .barrier = shmem_barrier_all,
                                .signal = &signal_word};

const struct library* measured = &transom;

static void put_latency(Trial* t, long count) {
  while (t->me == 0 && count-- > 0) {
    measured->put(t->dest, t->source, t->size, t->target);
    measured->quiet();
  }
}

static void get_latency(Trial* t, long count) {
  while (t->me == 0 && count-- > 0) measured->get(t->dest, t->source, t->size, t->target);
}

static void in_windows(void (*move)(void*, const void*, size_t, int), Trial* t, long count) {
  for (long i = 1; t->me == 0 && i <= count; i++) {
    move(t->dest, t->source, t->size, t->target);
    if (i % WINDOW == 0 || i == count) measured->quiet();
  }
}

static void put_windows(Trial* t, long count) { in_windows(measured->put_nbi, t, count); }
static void get_windows(Trial* t, long count) { in_windows(measured->get_nbi, t, count); }

static void signalled_puts(Trial* t, long count) {
  while (t->me == 0 && count-- > 0) measured->put_signal(t->dest, t->source, t->size, t->target);
}

/* Every other word of the size. */
static void strided_puts(Trial* t, long count) {
  while (t->me == 0 && count-- > 0) {
    measured->iput64(t->dest, t->source, 2, 2, (t->size / 8 + 1) / 2, t->target);
    measured->quiet();
  }
}

/* Each has a put to complete. */
static void barriers(Trial* t, long count) {
  while (count-- > 0) {
    if (t->me == 0) measured->put_nbi(t->dest, t->source, t->size, t->target);
    measured->barrier();
  }
}

static bool check_put(const Trial* t) {
  return t->me != t->target || holds_pattern(t->dest, t->size, 0, 0);
}

static bool check_get(const Trial* t) {
  return t->me != 0 || holds_pattern(t->dest, t->size, t->target, 0);
}

static bool check_signalled(const Trial* t) {
  uint64_t value = 0;
  driver_copy(&value, measured->signal, sizeof value);
  return check_put(t) && (t->me != t->target || value == t->size);
}

static bool check_strided(const Trial* t) {
  for (size_t i = 0; t->me == t->target && i < t->size / 8; i++) {
    if (((const long*)t->dest)[i] != (i % 2 == 0 ? pattern(0, i) : 0)) return false;
  }
  return true;
}

static const Benchmark benchmarks[] = {
    {"put-latency", "", LATENCY, put_latency, check_put, 0, NULL, OUTWARD},
    {"get-latency", "", LATENCY, get_latency, check_get, 0, NULL, INWARD},
    {"put-bandwidth", "", BANDWIDTH, put_windows, check_put, 0, NULL, OUTWARD},
    {"get-bandwidth", "", BANDWIDTH, get_windows, check_get, 0, NULL, INWARD},
    {"put-signal", "", LATENCY, signalled_puts, check_signalled, 0, NULL, OUTWARD},
    {"strided-put", "", LATENCY, strided_puts, check_strided, 0, NULL, OUTWARD},
    {"put-barrier", "", LATENCY, barriers, check_put, 0, NULL, OUTWARD},
    {0},
};

const Benchmark* find_benchmark(const char* name) {
  const Benchmark* const lists[] = {benchmarks, collective_benchmarks};
  for (size_t i = 0; i < 2; i++) {
    for (const Benchmark* each = lists[i]; each->name != NULL; each++) {
      if (strcmp(each->name, name) == 0) return each;
    }
  }
  die("there is no benchmark %s", name);
}
