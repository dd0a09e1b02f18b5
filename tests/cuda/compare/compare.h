/* Times GPU memory in Transom beside the driver's own copies, and beside NVSHMEM. The timing and
 * the check of the data are transom-bench's. */
#pragma once

#include <stdint.h>

#include "../../../contrib/bench/bench.h"

/* The same loops run on each library. */
struct library {
  void* (*allocate)(size_t size); /* on the GPU */
  void (*free)(void* block);
  void (*put)(void* dest, const void* source, size_t size, int pe);
  void (*get)(void* dest, const void* source, size_t size, int pe);
  void (*put_nbi)(void* dest, const void* source, size_t size, int pe);
  void (*get_nbi)(void* dest, const void* source, size_t size, int pe);
  void (*iput64)(void* dest, const void* source, ptrdiff_t dest_stride, ptrdiff_t source_stride,
                 size_t count, int pe);
  /* Sets `signal` on that PE to the size, and waits until both have arrived. */
  void (*put_signal)(void* dest, const void* source, size_t size, int pe);
  void (*quiet)(void);
  void (*barrier)(void);
  uint64_t* signal;
};

/* operations.c. The benchmarks use the library that `measured` points to. */
extern const struct library transom;
extern const struct library* measured;
const Benchmark* find_benchmark(const char* name);

/* nvshmem.c. Collective. */
const struct library* start_nvshmem(const char* file);
void end_nvshmem(void);

enum memory { gpu_heap, host_heap, global, from_malloc };

/* The rows of one job. Each list ends with a zero. */
struct group {
  const char* name;
  enum memory local, remote;
  const char* benchmarks[5];
  size_t sizes[6];
  enum { copy_with_targets, plain_copy, copy_through_host } beside;
};

enum { KiB = 1 << 10, MiB = 1 << 20, largest_size = 64 * MiB };

/* table.c. Collective. */
struct settings {
  double seconds; /* of a sample */
  size_t most_bytes;
  const struct library* nvshmem; /* or NULL */
};
void run_group(const struct group* group, const struct settings* settings);
void run_host_puts(const struct settings* settings);
