/* A profiling library of MPI, which reports the calls that reach it. */
#include <mpi.h>
#include <stdio.h>

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  puts("the profiler starts");
  return PMPI_Init_thread(argc, argv, required, provided);
}

static int unloaded;

__attribute__((destructor)) static void unload(void) { unloaded = 1; }

int MPI_Finalize(void) {
  puts(unloaded ? "the profiler is called too late" : "the profiler ends");
  return PMPI_Finalize();
}
