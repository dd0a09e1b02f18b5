// An MPI program hands its irregular part, a histogram, to OpenSHMEM's atomics, and checks it with
// an MPI reduction. A PE's number is its rank in MPI_COMM_WORLD.
//
//   oshcc with_mpi.c -o with_mpi && oshrun -n 4 ./with_mpi
#include <mpi.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 1000 };

static long bin;  // each PE holds one

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  shmem_init();
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  long* sent = calloc((size_t)size, sizeof *sent);
  if (sent == NULL) shmem_global_exit(1);
  for (int sample = 0; sample < SAMPLES; sample++) {
    const int owner = (sample * sample + rank) % 101 % size;
    shmem_long_atomic_inc(&bin, owner);
    sent[owner]++;
  }
  shmem_quiet();  // MPI's collectives do not complete OpenSHMEM's operations

  long expected = 0;
  MPI_Reduce_scatter_block(sent, &expected, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  const long counted = shmem_long_atomic_fetch(&bin, rank);
  printf("rank %d counted %ld, which is %s\n", rank, counted,
         counted == expected ? "right" : "wrong");

  free(sent);
  shmem_finalize();
  MPI_Finalize();
  return counted == expected ? 0 : 1;
}
