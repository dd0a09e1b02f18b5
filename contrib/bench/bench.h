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
} Trial;

typedef enum { LATENCY, BANDWIDTH, RATE, ATOMIC, BARRIER, COLLECTIVE } Kind;

typedef struct {
  const char* name;
  const char* summary;
  Kind kind;
  void (*run)(Trial* trial, long count);  // on every PE
  bool (*check)(const Trial* trial);      // on every PE, once all operations are complete
  size_t unit;                            // sizes are multiples of it; 0: any
  const size_t* own_sizes;                // if set, ends with 0 and replaces the user's sizes
} Benchmark;

// Each list ends with an entry that has no name.
extern const Benchmark rma_benchmarks[];
extern const Benchmark atomic_benchmarks[];
extern const Benchmark collective_benchmarks[];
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

// measure.c
double now(void);
size_t buffer_size(const Benchmark* benchmark, size_t size, int pes);
Result measure(const Benchmark* benchmark, Trial* trial);
long pattern(int pe, size_t word);
bool holds_pattern(const void* buffer, size_t size, int pe, size_t first_word);
_Noreturn void die(const char* format, ...) __attribute__((format(printf, 1, 2)));

// report.c
void print_banner(bool csv);
void print_heading(const Benchmark* benchmark, const char* memory);
void print_row(const Benchmark* benchmark, size_t size, const Result* result);
void print_csv_row(const Benchmark* benchmark, const char* memory, size_t size,
                   const Result* result);
