! Starts and ends MPI and OpenSHMEM in the order of its argument's letters: M and S start them, and m
! and s end them. After each step it uses those that run. BINDING is mpi or mpi_f08, or is not set
! for mpif.h.
program with_mpi
#ifdef BINDING
  use BINDING
#endif
  use shmem
  implicit none
#ifndef BINDING
  include 'mpif.h'
#endif
  character(4) :: order
  logical :: has_mpi = .false., has_shmem = .false., finalized
  integer :: step, error, rank, pes, total
  integer, save :: one = 1, sum

  call get_command_argument(1, order)
  do step = 1, 4
    select case (order(step:step))
    case ('M'); call MPI_Init(error); has_mpi = .true.
    case ('m'); call MPI_Finalize(error); has_mpi = .false.
    case ('S'); call shmem_init(); has_shmem = .true.
    case ('s'); call shmem_finalize(); has_shmem = .false.
    end select
    if (has_mpi) then
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
      call MPI_Comm_size(MPI_COMM_WORLD, pes, error)
      total = 1
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
      if (total /= pes .or. pes < 2) error stop 'MPI summed wrongly'
    end if
    if (has_shmem) then
      if (shmem_sum_reduce(SHMEM_TEAM_WORLD, sum, one, 1) /= 0) error stop 'the reduction failed'
      if (sum /= shmem_n_pes() .or. sum < 2) error stop 'OpenSHMEM summed wrongly'
      if (has_mpi) then
        if (rank /= shmem_my_pe()) error stop 'the rank is not the PE'
      end if
    end if
  end do
  call MPI_Finalized(finalized, error)
  if (finalized) print '(a)', 'passed'
end program
