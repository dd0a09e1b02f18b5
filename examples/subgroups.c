// A library that uses OpenSHMEM inside an MPI program. The even and the odd ranks call it side by
// side, each with a communicator of their own, and then all ranks call it together.
//
//   oshcc subgroups.c -o subgroups && oshrun -n 4 ./subgroups
#include <shmemx_mpi.h>
#include <stdio.h>

// The library: returns the sum of `value` over the ranks of `comm`.
static long sum_over(MPI_Comm comm, long value) {
  if (shmemx_init_with_comm(comm) != 0) MPI_Abort(comm, 1);
  long* sum = shmem_calloc(1, sizeof *sum);
  if (sum == NULL) shmem_global_exit(1);
  shmem_long_atomic_add(sum, value, 0);  // PE 0 is rank 0 of `comm`
  shmem_barrier_all();
  const long result = shmem_long_g(sum, 0);
  shmem_free(sum);
  shmem_finalize();
  return result;
}

static int is_right(MPI_Comm comm, long value) {
  long expected = 0;
  MPI_Allreduce(&value, &expected, 1, MPI_LONG, MPI_SUM, comm);
  return sum_over(comm, value) == expected;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);

  const int right = is_right(half, rank + 1) + is_right(MPI_COMM_WORLD, rank + 1);
  printf("rank %d has %d of 2 sums right\n", rank, right);

  MPI_Comm_free(&half);
  MPI_Finalize();
  return right == 2 ? 0 : 1;
}
