/* Measures the rows of a group, and prints them with what the targets say. */
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compare.h"

enum { page = 4 * KiB, turns = 3 };

/* The targets: this share of the driver's bandwidth from that size up, and a small put that takes
 * at most this many seconds more than the driver's copy. */
static const double least_share = 0.95;
static const double most_delay = 1e-6;
enum { least_for_bandwidth = MiB, small_put = 8 };

static const char* const memory_names[] = {
    [gpu_heap] = "GPU", [host_heap] = "heap", [global] = "global", [from_malloc] = "malloc"};

static _Alignas(page) char global_buffer[largest_size + page];

static void* allocate(enum memory memory, size_t size) {
  void* block = memory == gpu_heap    ? measured->allocate(size)
                : memory == host_heap ? shmem_align(page, size)
                : memory == global    ? global_buffer
                                      : malloc(size);
  if (block == NULL) {
    die("no room for %zu bytes of %s memory; give a smaller --most", size, memory_names[memory]);
  }
  /* The first call should not pay for the pages' first touch. */
  return memory == gpu_heap ? block : memset(block, 0, size);
}

static void release(enum memory memory, void* block) {
  if (memory == gpu_heap) measured->free(block);
  if (memory == host_heap) shmem_free(block);
  if (memory == from_malloc) free(block);
}

struct row {
  const Benchmark* benchmark;
  enum memory source, dest;
  Trial trial; /* without its buffers */
};

static struct row plan_row(const char* name, enum memory local, enum memory remote, size_t size,
                           const struct settings* settings) {
  const Benchmark* benchmark = find_benchmark(name);
  const enum memory source = benchmark->flow == INWARD ? remote : local;
  const enum memory dest = benchmark->flow == INWARD ? local : remote;
  const Trial trial = {.me = shmem_my_pe(),
                       .pes = 2,
                       .target = 1,
                       .size = size,
                       .seconds = settings->seconds,
                       .source_on_gpu = source == gpu_heap,
                       .dest_on_gpu = dest == gpu_heap};
  return (struct row){benchmark, source, dest, trial};
}

/* Times are in seconds. `first` gets that of the first call on new buffers, unless it is NULL. */
static double time_library(const struct library* library, struct row row, double* first) {
  measured = library;
  const size_t needed = buffer_size(row.benchmark, row.trial.size, row.trial.pes);
  row.trial.source = allocate(row.source, needed);
  row.trial.dest = allocate(row.dest, needed);
  shmem_barrier_all();
  if (first != NULL) {
    const double start = now();
    row.benchmark->run(&row.trial, 1);
    *first = now() - start;
    shmem_barrier_all();
  }
  const double seconds = measure(row.benchmark, &row.trial).average;
  release(row.dest, row.trial.dest);
  release(row.source, row.trial.source);
  return seconds;
}

static void* driver_buffer(size_t size, bool on_gpu, bool pinned) {
  return on_gpu || pinned ? driver_allocate(size, on_gpu) : allocate(from_malloc, size);
}

static void free_driver_buffer(void* block, bool on_gpu, bool pinned) {
  on_gpu || pinned ? driver_free(block, on_gpu) : free(block);
}

/* Inside PE 0, between buffers of the driver's own on the same sides as the row's. */
static double time_driver(const Benchmark* copies, Trial trial, bool pinned) {
  const size_t needed = buffer_size(copies, trial.size, trial.pes);
  trial.source = driver_buffer(needed, trial.source_on_gpu, pinned);
  trial.dest = driver_buffer(needed, trial.dest_on_gpu, pinned);
  const double seconds = measure(copies, &trial).average;
  free_driver_buffer(trial.dest, trial.dest_on_gpu, pinned);
  free_driver_buffer(trial.source, trial.source_on_gpu, pinned);
  return seconds;
}

static double time_through_host(Trial trial, bool pinned) {
  const Benchmark* copies = driver_floor(find_benchmark("put-latency"));
  Trial back = trial;
  trial.dest_on_gpu = false;
  back.source_on_gpu = false;
  return time_driver(copies, trial, pinned) + time_driver(copies, back, pinned);
}

static double time_beside(const struct group* group, struct row row, bool pinned) {
  if (group->beside == copy_through_host) return time_through_host(row.trial, pinned);
  if (!pinned && row.trial.source_on_gpu && row.trial.dest_on_gpu) return 0;
  return time_driver(driver_floor(row.benchmark), row.trial, pinned);
}

static void print_time(double seconds) {
  seconds > 0 ? printf("%11.2f", seconds * 1e6) : printf("%11s", "-");
}

static bool has_target(struct row row) {
  return row.benchmark->kind == BANDWIDTH
             ? row.trial.size >= least_for_bandwidth
             : row.benchmark == find_benchmark("put-latency") && row.trial.size == small_put;
}

/* The bundle's `run` looks for these words. */
static void print_verdict(struct row row, double ours, double driver) {
  if (row.benchmark->kind == BANDWIDTH) {
    printf("  bandwidth %s: %.1f%%", driver / ours >= least_share ? "holds" : "MISSED",
           100 * driver / ours);
  } else {
    printf("  small put %s: %+.2f us", ours - driver <= most_delay ? "holds" : "MISSED",
           (ours - driver) * 1e6);
  }
}

static void keep_least(double* least, double seconds) {
  if (seconds < *least) *least = seconds;
}

static void run_row(const struct group* group, struct row row, const struct library* nvshmem) {
  double first = 0;
  double ours = time_library(&transom, row, &first);
  double pinned = time_beside(group, row, true);
  double pageable = time_beside(group, row, false);
  const double theirs = nvshmem != NULL ? time_library(nvshmem, row, NULL) : 0;

  /* With NVSHMEM the rows come a second time, and would count twice. */
  const bool is_judged = group->beside == copy_with_targets && nvshmem == NULL && has_target(row);
  const bool against_pinned = group->local == gpu_heap || group->local == host_heap;
  double* driver = against_pinned ? &pinned : &pageable;
  /* Speeds can drift by more than the targets allow, so the two take turns. */
  for (int turn = 1; is_judged && turn < turns; turn++) {
    keep_least(&ours, time_library(&transom, row, NULL));
    keep_least(driver, time_beside(group, row, against_pinned));
  }

  if (row.trial.me != 0) return;
  printf("%-14s%-7s%-7s%9zu%9.2f", row.benchmark->name, memory_names[row.source],
         memory_names[row.dest], row.trial.size, (double)row.trial.size / ours / 1e9);
  const double times[] = {ours, first, pinned, pageable, theirs};
  for (size_t i = 0; i < sizeof times / sizeof(double); i++) print_time(times[i]);
  if (is_judged) print_verdict(row, ours, *driver);
  putchar('\n');
}

void run_group(const struct group* group, const struct settings* settings) {
  if (shmem_my_pe() == 0) {
    printf("Microseconds for each operation. The driver %s.\n",
           group->beside == copy_through_host ? "copies to the host and back" : "makes one copy");
    printf("%-14s%-7s%-7s%9s%9s%11s%11s%11s%11s%11s\n", "", "from", "to", "bytes", "GB/s",
           "Transom", "first call", "driver", "pageable", "NVSHMEM");
  }
  for (const char* const* name = group->benchmarks; *name != NULL; name++) {
    for (const size_t* size = group->sizes; *size != 0 && *size <= settings->most_bytes; size++) {
      run_row(group, plan_row(*name, group->local, group->remote, *size, settings),
              settings->nvshmem);
    }
  }
}

void run_host_puts(const struct settings* settings) {
  const struct row rows[] = {plan_row("put-latency", host_heap, host_heap, 8, settings),
                             plan_row("put-latency", host_heap, host_heap, 64 * KiB, settings),
                             plan_row("put-latency", from_malloc, host_heap, 8, settings),
                             plan_row("put-latency", from_malloc, host_heap, 64 * KiB, settings)};
  enum { count = sizeof rows / sizeof rows[0] };
  double before[count];
  for (int i = 0; i < count; i++) before[i] = time_library(&transom, rows[i], NULL);
  void* block = allocate(gpu_heap, 1);
  if (shmem_my_pe() == 0) {
    puts("Microseconds for each operation, before and after the first allocation on the GPU.");
    printf("%-14s%-7s%-7s%9s%11s%11s\n", "", "from", "to", "bytes", "before", "after");
  }
  for (int i = 0; i < count; i++) {
    const double after = time_library(&transom, rows[i], NULL);
    if (shmem_my_pe() != 0) continue;
    printf("%-14s%-7s%-7s%9zu%11.4f%11.4f\n", rows[i].benchmark->name, memory_names[rows[i].source],
           memory_names[rows[i].dest], rows[i].trial.size, before[i] * 1e6, after * 1e6);
  }
  release(gpu_heap, block);
}
