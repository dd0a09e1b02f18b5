// Valid as C and as C++. MPI ends first, which works only if Transom is linked before it.
#include <mpi.h>
#include <shmem.h>

int main(int argc, char** argv) {
  int rank = -1;
  MPI_Init(&argc, &argv);
  shmem_init();
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Finalize();
  const int same = rank == shmem_my_pe();
  shmem_finalize();
  return same ? 0 : 1;
}
