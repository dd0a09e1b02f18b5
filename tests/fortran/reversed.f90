! Starts OpenSHMEM on a communicator that reverses the ranks, after a first try before MPI_Init.
program reversed
  use mpi_f08
  use shmem
  implicit none
  type(MPI_Comm) :: comm
  integer :: rank
  if (shmemx_init_with_comm(MPI_COMM_WORLD%MPI_VAL) == 0) error stop 'it started without MPI'
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, comm)
  if (shmemx_init_with_comm(comm%MPI_VAL) /= 0) error stop 'it did not start'
  print '(a, i0, a, i0)', 'rank ', rank, ' is PE ', shmem_my_pe()
  call shmem_finalize()
  call MPI_Finalize()
end program
