// What the benchmarks and their driver share. Everything here is plain OpenSHMEM 1.4 or later, so
// that any library's oshcc builds it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// One benchmark at one size. Benchmarks between two PEs run from the first PE to the last.
typedef struct {
  int me;
  int pes;
  int target;
  size_t size;
  void* source;    // symmetric; holds pattern(me, ...)
  void* dest;      // symmetric; starts as zeros
  long done;       // operations run so far
  long wrong;      // results that were seen to be wrong on the way
  double seconds;  // about how long a sample lasts
  bool source_on_gpu;
  bool dest_on_gpu;
} Trial;

// From BARRIER on, every PE is timed.
typedef enum { LATENCY, BANDWIDTH, RATE, ATOMIC, BARRIER, COLLECTIVE, UPDATES, STEP } Kind;

// Whether the source is the first PE's buffer or the other side's, if either may be on a GPU.
typedef enum { HOST_ONLY, OUTWARD, INWARD } Flow;

typedef struct {
  const char* name;
  const char* summary;
  Kind kind;
  void (*run)(Trial* trial, long count);  // on every PE
  bool (*check)(const Trial* trial);      // on every PE, once all operations are complete
  size_t unit;                            // sizes are multiples of it; 0: any
  const size_t* own_sizes;                // if set, ends with 0 and replaces the user's sizes
  Flow flow;
} Benchmark;

// Each list ends with an entry that has no name.
extern const Benchmark rma_benchmarks[];
extern const Benchmark atomic_benchmarks[];
extern const Benchmark collective_benchmarks[];
extern const Benchmark application_benchmarks[];
extern const Benchmark floor_benchmarks[];

// Seconds per operation. For a collective the three differ, over the PEs.
typedef struct {
  double average;
  double least;
  double most;
  long iterations;  // of one sample
} Result;

// Buffers are never smaller, and always have an aligned word to spare.
enum { MIN_BUFFER_SIZE = 4096 };

// Nonblocking operations between two waits.
enum { WINDOW = 64 };

// A halo from each side, for even and for odd steps.
enum { HALO_SLOTS = 4 };

enum { MAX_SIZES = 64 };

typedef struct {
  size_t sizes[MAX_SIZES + 1];  // ends with 0
  bool heap;
  bool global;
  bool csv;
  double seconds;
  bool local_on_gpu;
  bool remote_on_gpu;
} Options;

// main.c
_Noreturn void refuse(const char* what, const char* value, const char* cure);

// table.c
bool uses_gpu(const Options* options);
int count_rows(const Benchmark* benchmark, const Options* options);
void run_tables(const Benchmark* benchmark, const Options* options);

// rma.c
extern const size_t one_word[];
void release_context(void);
void against_busy_target(void (*operations)(Trial*, long), Trial* trial, long count);
bool check_ping_pong(const Trial* trial);

// gpu.c
void* gpu_symmetric(size_t size);
void* driver_allocate(size_t size, bool on_gpu);  // or else pinned
void driver_free(void* block, bool on_gpu);
void driver_copy(void* to, const void* from, size_t size);
const Benchmark* driver_floor(const Benchmark* benchmark);  // NULL if nothing compares with it

// measure.c
double now(void);
size_t buffer_size(const Benchmark* benchmark, size_t size, int pes);
Result measure(const Benchmark* benchmark, Trial* trial);
long pattern(int pe, size_t word);
bool holds_pattern(const void* buffer, size_t size, int pe, size_t first_word);
_Noreturn void die(const char* format, ...) __attribute__((format(printf, 1, 2)));

// report.c
void print_banner(bool csv);
void expect_rows(int rows);                                     // that many more
void report_progress(const Benchmark* benchmark, size_t size);  // before each row
void print_heading(const Benchmark* benchmark, const char* memory, bool with_floor);
void print_row(const Benchmark* benchmark, size_t size, const Result* result, const Result* floor);
void print_csv_row(const Benchmark* benchmark, const char* memory, size_t size,
                   const Result* result);
