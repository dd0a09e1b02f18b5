/* A rank beside those of subsets.c, which is not linked with Transom and waits for them in MPI. */
#include <mpi.h>
#include <stddef.h>

int main(void) {
  MPI_Comm none = MPI_COMM_NULL;
  MPI_Init(NULL, NULL);
  MPI_Comm_split(MPI_COMM_WORLD, MPI_UNDEFINED, 0, &none);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
