// One benchmark over its sizes and kinds of memory.
#include <shmem.h>
#include <stdio.h>

#include "bench.h"

enum { PAGE = 4096, GLOBAL_SIZE = (4 << 20) + PAGE };

static _Alignas(PAGE) char global_source[GLOBAL_SIZE];
static _Alignas(PAGE) char global_dest[GLOBAL_SIZE];

bool uses_gpu(const Options* options) { return options->local_on_gpu || options->remote_on_gpu; }

static const Benchmark* floor_of(const Benchmark* benchmark, const Options* options) {
  return uses_gpu(options) ? driver_floor(benchmark) : NULL;
}

static const char* memory_name(const Options* options, bool global) {
  static const char* const names[2][4] = {{"heap", "heap H D", "heap D H", "heap D D"},
                                          {"global", "global H D", "global D H", "global D D"}};
  return names[global][2 * options->local_on_gpu + options->remote_on_gpu];
}

// The driver's copy between buffers of its own, on the same sides as the trial's.
static Result measure_floor(const Benchmark* floor, Trial trial) {
  const size_t needed = buffer_size(floor, trial.size, trial.pes);
  trial.source = driver_allocate(needed, trial.source_on_gpu);
  trial.dest = driver_allocate(needed, trial.dest_on_gpu);
  const Result result = measure(floor, &trial);
  driver_free(trial.dest, trial.dest_on_gpu);
  driver_free(trial.source, trial.source_on_gpu);
  return result;
}

static void* allocate(size_t size, bool on_gpu, void* global) {
  return on_gpu ? gpu_symmetric(size) : global ? global : shmem_align(PAGE, size);
}

static void run_row(const Benchmark* benchmark, const Options* options, bool global, size_t size) {
  const bool inward = benchmark->flow == INWARD;
  Trial trial = {.me = shmem_my_pe(),
                 .pes = shmem_n_pes(),
                 .target = shmem_n_pes() - 1,
                 .size = size,
                 .seconds = options->seconds,
                 .source_on_gpu = inward ? options->remote_on_gpu : options->local_on_gpu,
                 .dest_on_gpu = inward ? options->local_on_gpu : options->remote_on_gpu};
  if (trial.me == 0) report_progress(benchmark, size);
  const size_t needed = buffer_size(benchmark, size, trial.pes);
  if (global && needed > GLOBAL_SIZE) {
    if (trial.me == 0) {
      fprintf(stderr, "transom-bench: %s of %zu bytes is left out: global buffers hold 4 MiB\n",
              benchmark->name, size);
    }
    return;
  }
  trial.source = allocate(needed, trial.source_on_gpu, global ? global_source : NULL);
  trial.dest =
      trial.source ? allocate(needed, trial.dest_on_gpu, global ? global_dest : NULL) : NULL;
  if (!trial.dest) {
    refuse("no room in the symmetric heap for", benchmark->name,
           uses_gpu(options) ? "D needs a GPU with room for the sizes" : "give smaller sizes");
  }

  const Result result = measure(benchmark, &trial);
  const Benchmark* floor = floor_of(benchmark, options);
  const Result beside = floor ? measure_floor(floor, trial) : (Result){0};
  if (trial.me == 0 && options->csv) {
    print_csv_row(benchmark, memory_name(options, global), size, &result);
    if (floor) print_csv_row(floor, memory_name(options, global), size, &beside);
  } else if (trial.me == 0) {
    print_row(benchmark, size, &result, floor ? &beside : NULL);
  }
  if (trial.dest != global_dest) shmem_free(trial.dest);
  if (trial.source != global_source) shmem_free(trial.source);
}

// Returns how many it has left in `sizes`.
static int sizes_of(const Benchmark* benchmark, const Options* options, size_t sizes[MAX_SIZES]) {
  const size_t* size = benchmark->own_sizes ? benchmark->own_sizes : options->sizes;
  int count = 0;
  if (*size == 0) sizes[count++] = 0;
  for (; *size != 0; size++) {
    if (benchmark->unit == 0 || *size % benchmark->unit == 0) sizes[count++] = *size;
  }
  return count;
}

int count_rows(const Benchmark* benchmark, const Options* options) {
  size_t sizes[MAX_SIZES];
  return sizes_of(benchmark, options, sizes) * (options->heap + options->global);
}

static void run_table(const Benchmark* benchmark, const Options* options, bool global) {
  if (shmem_my_pe() == 0 && !options->csv) {
    print_heading(benchmark, memory_name(options, global), floor_of(benchmark, options) != NULL);
  }
  size_t sizes[MAX_SIZES];
  const int count = sizes_of(benchmark, options, sizes);
  for (int i = 0; i < count; i++) run_row(benchmark, options, global, sizes[i]);
}

void run_tables(const Benchmark* benchmark, const Options* options) {
  if (options->heap) run_table(benchmark, options, false);
  if (options->global) run_table(benchmark, options, true);
  release_context();
}
