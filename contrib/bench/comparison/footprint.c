// What a PE costs before it has done any work: each prints its time in init and what it then holds.
// With -DBARE_MPI it is the same program in plain MPI.
#include <dirent.h>
#include <stdio.h>
#include <time.h>

#ifdef BARE_MPI
#include <mpi.h>

static void start(void) { MPI_Init(NULL, NULL); }
static void meet(void) { MPI_Barrier(MPI_COMM_WORLD); }
static void end(void) { MPI_Finalize(); }
#else
#include <shmem.h>

static void start(void) { shmem_init(); }
static void meet(void) { shmem_barrier_all(); }
static void end(void) { shmem_finalize(); }
#endif

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static long resident_kib(void) {
  FILE* status = fopen("/proc/self/status", "r");
  if (!status) return -1;
  long kib = -1;
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "VmRSS: %ld", &kib);
  fclose(status);
  return kib;
}

static int descriptors(void) {
  DIR* list = opendir("/proc/self/fd");
  if (!list) return -1;
  int count = -3;  // for ".", ".." and the list's own
  while (readdir(list)) count++;
  closedir(list);
  return count;
}

int main(void) {
  const double before = now();
  start();
  const double init = now() - before;
  meet();
  printf("init_us=%.0f resident_kib=%ld descriptors=%d\n", init * 1e6, resident_kib(),
         descriptors());
  fflush(stdout);
  meet();
  end();
  return 0;
}
