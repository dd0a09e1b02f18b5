/* A language's binding of MPI, which interpreter.c loads. It knows nothing of Transom. */
#include <mpi.h>

#include "check.h"

static int started_here;

void start(void) {
  CHECK(MPI_Init(NULL, NULL) == MPI_SUCCESS);
  started_here = 1;
}

/* As mpi4py does, it leaves an MPI that is running to whoever started it. */
void start_if_needed(void) {
  int running = 0;
  MPI_Initialized(&running);
  if (!running) start();
}

void use(void) {
  int one = 1;
  int sum = 0;
  CHECK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD) == MPI_SUCCESS && sum == 2);
}

void end(void) {
  if (started_here) CHECK(MPI_Finalize() == MPI_SUCCESS);
}
