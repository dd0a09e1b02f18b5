! Makes the mistake that its argument names. With none, it makes calls for a profile.
program mistakes
  use shmem
  implicit none
  integer, save :: a(4, 4), b(4)
  integer, allocatable :: unallocated(:)
  integer :: status
  character(20) :: mistake
  call get_command_argument(1, mistake)
  call shmem_init()
  select case (mistake)
  case ('too_many'); call shmem_put(b, a, 5, 0)
  case ('negative'); call shmem_get(b(1), a(1, 1), -1, 0)
  case ('unallocated'); call shmem_get(unallocated, a, 1, 0)
  case ('stride'); call shmem_iput(b, a, 2, 1, 3, 0)
  case ('gaps'); status = shmem_sum_reduce(SHMEM_TEAM_WORLD, b, a(1, :), 4)
  case ('private'); call shmem_p(status, 1, 0)
  case ('no_pe'); call shmem_put(a(1, :), b, 4, 9)
  case ('exit')
    open (10, file='written')
    write (10, '(a)') 'before the exit'
    call shmem_global_exit(3)
  end select
  call shmem_put(b, a(:, 1), 4, 0) ! profiled
  call shmem_get(b, a(1, :), 4, 0) ! profiled
  call shmem_put(b(4:1:-1), a(:, 2), 4, 0) ! one call, profiled
  status = shmem_max_reduce(SHMEM_TEAM_WORLD, b, a, 4) ! profiled
  call shmem_atomic_inc(b(1), 0) ! profiled
  call shmem_finalize()
end program
