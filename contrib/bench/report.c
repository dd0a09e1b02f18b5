// Tables with the columns of the OSU Micro-Benchmarks, or CSV with every column.
#include <shmem.h>
#include <stdio.h>

#include "bench.h"

void print_banner(bool csv) {
  if (csv) {
    puts("benchmark,memory,pes,size,iterations,latency_us,megabytes_per_s,operations_per_s");
    return;
  }
  char name[SHMEM_MAX_NAME_LEN];
  shmem_info_get_name(name);
  printf("# %s, %d PEs\n", name, shmem_n_pes());
}

enum { SECONDS_BETWEEN_REPORTS = 10 };

static struct {
  int rows;
  int begun;
  double start;
  double reported;
} progress;

void expect_rows(int rows) {
  progress.rows += rows;
  progress.start = progress.reported = now();
}

// On stderr, since the rows of a long sweep usually go to a file.
void report_progress(const Benchmark* benchmark, size_t size) {
  progress.begun++;
  if (now() - progress.reported < SECONDS_BETWEEN_REPORTS) return;
  progress.reported = now();
  fprintf(stderr, "# row %d of %d after %.0f s: %s of %zu bytes\n", progress.begun, progress.rows,
          progress.reported - progress.start, benchmark->name, size);
}

void print_heading(const Benchmark* benchmark, const char* memory, bool with_floor) {
  printf("\n# %s, %s: %s\n%-10s", benchmark->name, memory, benchmark->summary, "# Size");
  switch (benchmark->kind) {
    case LATENCY: printf("%20s", "Latency (us)"); break;
    case BANDWIDTH: printf("%20s", "Bandwidth (MB/s)"); break;
    case RATE: printf("%20s", "Messages/s"); break;
    case ATOMIC: printf("%20s%20s", "Million ops/s", "Latency (us)"); break;
    case UPDATES: printf("%20s", "GUP/s of all PEs"); break;
    case STEP:
    case BARRIER:
    case COLLECTIVE:
      printf("%20s%20s%20s%12s", "Avg Latency(us)", "Min Latency(us)", "Max Latency(us)",
             "Iterations");
      break;
  }
  if (with_floor) printf("%20s%20s", "Driver copy", "% of its speed");
  putchar('\n');
}

// Latencies have four decimals, because those inside a host are nanoseconds.
void print_row(const Benchmark* benchmark, size_t size, const Result* result, const Result* floor) {
  const double seconds = result->average;
  printf("%-10zu", size);
  switch (benchmark->kind) {
    case LATENCY: printf("%20.4f", seconds * 1e6); break;
    case BANDWIDTH: printf("%20.2f", (double)size / seconds / 1e6); break;
    case RATE: printf("%20.2f", 1 / seconds); break;
    case ATOMIC: printf("%20.4f%20.4f", 1e-6 / seconds, seconds * 1e6); break;
    case UPDATES: printf("%20.6f", shmem_n_pes() / result->most / 1e9); break;
    case STEP:
    case BARRIER:
    case COLLECTIVE:
      printf("%20.4f%20.4f%20.4f%12ld", seconds * 1e6, result->least * 1e6, result->most * 1e6,
             result->iterations);
      break;
  }
  if (floor) {
    const double figure =
        benchmark->kind == LATENCY ? floor->average * 1e6 : (double)size / floor->average / 1e6;
    printf("%20.2f%20.1f", figure, 100 * floor->average / seconds);
  }
  putchar('\n');
  fflush(stdout);
}

void print_csv_row(const Benchmark* benchmark, const char* memory, size_t size,
                   const Result* result) {
  const double seconds = result->average;
  printf("%s,%s,%d,%zu,%ld,%.6f,%.3f,%.2f\n", benchmark->name, memory, shmem_n_pes(), size,
         result->iterations, seconds * 1e6, (double)size / seconds / 1e6, 1 / seconds);
  fflush(stdout);
}
