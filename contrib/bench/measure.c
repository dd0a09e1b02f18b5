// Times one benchmark at one size, and checks the data that it moved.
#include <shmem.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "bench.h"

enum { SAMPLES = 5 };

double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void die(const char* format, ...) {
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  fprintf(stderr, "transom-bench: PE %d: %s\n", shmem_my_pe(), text);
  shmem_global_exit(EXIT_FAILURE);
  abort();
}

// Differs between PEs and between words. No byte is zero, so a byte that did not arrive shows.
long pattern(int pe, size_t word) {
  const unsigned long mixed = (word * 0x10001 + (size_t)pe + 1) * 0x9e3779b97f4a7c15;
  return (long)(mixed >> 8 | 0x0101010101010101);
}

bool holds_pattern(const void* buffer, size_t size, int pe, size_t first_word) {
  for (size_t at = 0; at < size; at += sizeof(long)) {
    const long expected = pattern(pe, first_word + at / sizeof(long));
    const size_t length = size - at < sizeof(long) ? size - at : sizeof(long);
    if (memcmp((const char*)buffer + at, &expected, length) != 0) return false;
  }
  return true;
}

size_t buffer_size(const Benchmark* benchmark, size_t size, int pes) {
  const int blocks = benchmark->kind == COLLECTIVE ? pes : benchmark->kind == STEP ? HALO_SLOTS : 1;
  const size_t used = size * (size_t)blocks;
  return (used < MIN_BUFFER_SIZE ? MIN_BUFFER_SIZE : used) + 2 * sizeof(long);
}

static void* zeros(size_t size) {
  void* block = calloc(size, 1);
  if (!block) die("no memory for a copy of %zu bytes", size);
  return block;
}

static void fill(const Benchmark* benchmark, const Trial* trial) {
  const size_t size = buffer_size(benchmark, trial->size, trial->pes);
  void* spare = trial->source_on_gpu || trial->dest_on_gpu ? zeros(size) : NULL;
  if (trial->dest_on_gpu) {
    driver_copy(trial->dest, spare, size);
  } else {
    memset(trial->dest, 0, size);
  }
  long* words = trial->source_on_gpu ? spare : trial->source;
  for (size_t i = 0; i < size / sizeof(long); i++) words[i] = pattern(trial->me, i);
  if (trial->source_on_gpu) driver_copy(trial->source, spare, size);
  free(spare);
}

static bool check(const Benchmark* benchmark, Trial trial) {
  if (!trial.dest_on_gpu) return benchmark->check(&trial);
  const size_t size = buffer_size(benchmark, trial.size, trial.pes);
  void* fetched = zeros(size);
  driver_copy(fetched, trial.dest, size);
  trial.dest = fetched;
  const bool right = benchmark->check(&trial);
  free(fetched);
  return right;
}

// A PE with nothing to do waits in the barrier at the end, which is inside the library.
static double sample(const Benchmark* benchmark, Trial* trial, long count) {
  // As in OSU's benchmarks, collectives are timed singly and kept apart by barriers. A root that
  // ran ahead would otherwise show a rate, and not a latency.
  const long batch = benchmark->kind == COLLECTIVE ? 1 : count;
  double seconds = 0;
  shmem_barrier_all();
  for (long i = 0; i < count; i += batch) {
    const double start = now();
    benchmark->run(trial, batch);
    seconds += now() - start;
    trial->done += batch;
    shmem_barrier_all();
  }
  return seconds;
}

// The mean, least and most of `mine` over the first `pes` PEs, on every PE.
static Result over_pes(double mine, int pes) {
  static double published;
  published = mine;
  shmem_barrier_all();
  Result result = {0};
  for (int pe = 0; pe < pes; pe++) {
    const double theirs = shmem_double_g(&published, pe);
    result.average += theirs / pes;
    if (pe == 0 || theirs < result.least) result.least = theirs;
    if (theirs > result.most) result.most = theirs;
  }
  shmem_barrier_all();
  return result;
}

// The number of operations that fills a sample. Finding it is also the warm-up.
static long calibrate(const Benchmark* benchmark, Trial* trial) {
  sample(benchmark, trial, 1);  // connects, and faults pages in
  for (long count = 1;; count *= 4) {
    const double start = now();
    const double timed = sample(benchmark, trial, count);
    // Only a collective's barriers grow with the count. Others', if slow, must not end the search.
    const double mine = benchmark->kind == COLLECTIVE ? now() - start : timed;
    const double seconds = over_pes(mine, 1).average;
    if (seconds >= trial->seconds) return count;
    if (seconds >= trial->seconds / 4) return (long)((double)count * trial->seconds / seconds);
  }
}

static int ascending(const void* left, const void* right) {
  const double a = *(const double*)left;
  const double b = *(const double*)right;
  return (a > b) - (a < b);
}

Result measure(const Benchmark* benchmark, Trial* trial) {
  fill(benchmark, trial);
  const long count = calibrate(benchmark, trial);
  double samples[SAMPLES];
  for (int i = 0; i < SAMPLES; i++) samples[i] = sample(benchmark, trial, count) / (double)count;
  if (trial->wrong != 0 || !check(benchmark, *trial)) {
    die("%s of %zu bytes gave wrong data", benchmark->name, trial->size);
  }

  qsort(samples, SAMPLES, sizeof(double), ascending);
  const bool everyone = benchmark->kind >= BARRIER;
  Result result = over_pes(samples[SAMPLES / 2], everyone ? trial->pes : 1);
  result.iterations = count;
  return result;
}
