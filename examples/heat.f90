! Heat spreads through a square plate, of which each PE holds some rows. A row of a Fortran array has
! gaps in memory, and a put takes it as it is. The plate starts as a sine wave that keeps its shape,
! so the answer is known.
!
!   oshfort -O2 heat.f90 -o heat && oshrun -n 4 ./heat
program heat
  use, intrinsic :: iso_c_binding
  use shmem
  implicit none
  integer, parameter :: rows = 16, steps = 200
  real(c_double), parameter :: pi = acos(-1d0)
  real(c_double), pointer :: plate(:, :), u(:, :) ! u numbers the border from 0
  real(c_double), allocatable :: wave(:, :)
  real(c_double), save :: error, worst ! saved variables are symmetric
  type(c_ptr) :: memory
  integer :: me, n, i, j, step

  call shmem_init()
  me = shmem_my_pe()
  n = rows * shmem_n_pes()
  memory = shmem_calloc((rows + 2) * (n + 2), c_sizeof(pi))
  if (.not. c_associated(memory)) error stop 'the symmetric heap is full'
  call c_f_pointer(memory, plate, [rows + 2, n + 2])
  u(0:, 0:) => plate

  allocate (wave(rows, n))
  do concurrent (i = 1:rows, j = 1:n)
    wave(i, j) = sin(pi * (me * rows + i) / (n + 1)) * sin(pi * j / (n + 1))
  end do
  u(1:rows, 1:n) = wave

  do step = 1, steps
    if (me > 0) call shmem_put(u(rows + 1, 1:n), u(1, 1:n), n, me - 1)
    if (me < shmem_n_pes() - 1) call shmem_put(u(0, 1:n), u(rows, 1:n), n, me + 1)
    call shmem_barrier_all()
    u(1:rows, 1:n) = (u(:rows - 1, 1:n) + u(2:, 1:n) + u(1:rows, :n - 1) + u(1:rows, 2:)) / 4
    call shmem_sync_all() ! the neighbours have read their borders
  end do

  error = maxval(abs(u(1:rows, 1:n) - wave * cos(pi / (n + 1))**steps))
  if (shmem_max_reduce(SHMEM_TEAM_WORLD, worst, error, 1) /= 0) error stop 'the reduction failed'
  if (worst > 1d-12) error stop 'the temperatures are wrong'
  if (me == 0) print '(a, i0, a, es7.1, a)', 'after ', steps, ' steps the error is ', worst, ', which is right'
  call shmem_free(memory)
  call shmem_finalize()
end program
