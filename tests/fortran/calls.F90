! Each kind of call of the module, on 2 PEs or more. It is compiled with -O3.
#define CHECK(condition) call check(condition, __LINE__)

module state
  use, intrinsic :: iso_c_binding
  use shmem
  implicit none
  integer :: me, pes, next, prev, i
  type(shmem_ctx_t) :: ctx = SHMEM_CTX_DEFAULT
  integer :: in_module = 0
  integer, private :: private_word = 0
  type, bind(C) :: particle
    real(c_double) :: x, y
  end type
contains
  subroutine check(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    if (holds) return
    print '(a, i0, a, i0)', 'PE ', me, ' failed at line ', line
    error stop
  end subroutine

  subroutine start_get(dest, source)
    integer, target :: dest(:), source(:)
    call shmem_get_nbi(dest, source, size(dest), next)
  end subroutine

  ! Each variable is used just before the calls and loaded just after, which invites a stale value.
  subroutine stale_values()
    integer, save :: saved, flag, saved_array(3)
    integer :: in_common, fetched, local(3), round
    integer, target :: through_dummy(3)
    integer, volatile :: too_early
    common /words/ in_common
    do round = 1, 3
      saved = -1; flag = 0; saved_array = -1; in_common = -1; in_module = -1; private_word = -1
      call shmem_barrier_all()
      call shmem_p(saved, round, next)
      call shmem_p(in_common, round, next)
      call shmem_p(in_module, round, next)
      call shmem_p(private_word, round, next)
      call shmem_put(saved_array, [round, round, round], 3, next)
      call shmem_fence()
      call shmem_atomic_set(flag, round, next)
      call shmem_wait_until(flag, SHMEM_CMP_NE, 0)
      CHECK(all([flag, saved, in_common, in_module, private_word, saved_array] == round))
      call shmem_barrier_all()
      fetched = -1; local = -1; through_dummy = -1
      call shmem_atomic_fetch_nbi(fetched, saved, next)
      call shmem_get_nbi(local, saved_array, 3, next)
      call start_get(through_dummy, saved_array)
      too_early = fetched + local(1) + through_dummy(1)
      call shmem_quiet()
      CHECK(fetched == round .and. local(1) == round .and. through_dummy(1) == round)
      call shmem_barrier_all()
    end do
  end subroutine

  subroutine add_items(items, count, from_pe, arg) bind(C)
    type(c_ptr), value :: items, arg
    integer(c_size_t), value :: count
    integer(c_int), value :: from_pe
    integer, pointer :: numbers(:), total
    call c_f_pointer(items, numbers, [count])
    call c_f_pointer(arg, total)
    total = total + sum(numbers) * (from_pe + 1)
  end subroutine
end module

program calls
  use state
  implicit none
  integer :: provided
  CHECK(shmem_init_thread(SHMEM_THREAD_FUNNELED, provided) == 0)
  me = shmem_my_pe()
  pes = shmem_n_pes()
  next = modulo(me + 1, pes)
  prev = modulo(me - 1, pes)
  CHECK(shmem_ctx_create(0, ctx) == 0)
  CHECK(ctx /= SHMEM_CTX_DEFAULT .and. .not. ctx == SHMEM_CTX_INVALID)
  call each_type()
  call sections()
  call stale_values()
  call atomics_and_signals()
  call waits()
  call teams()
  call memory_and_extensions()
  call shmem_ctx_destroy(ctx)
  call shmem_finalize()
  print '(a)', 'passed'
contains
  subroutine each_type()
#define ELEMENT integer(c_int8_t)
#include "typed.inc"
#define ELEMENT integer(c_int16_t)
#include "typed.inc"
#define ELEMENT integer
#include "typed.inc"
#define ELEMENT integer(c_int64_t)
#include "typed.inc"
#define ELEMENT real
#include "typed.inc"
#define ELEMENT double precision
#include "typed.inc"
#define ELEMENT real(c_long_double)
#include "typed.inc"
#define ELEMENT complex
#include "typed.inc"
#define ELEMENT complex(c_double_complex)
#include "typed.inc"
  end subroutine

  ! Fortran's own assignment says what each transfer must leave.
  subroutine sections()
    integer, save :: cube(4, 5, 6), line(40)
    type(particle), save :: particles(3)
    complex(c_double_complex), save :: z
    integer :: mine(4, 5, 6), theirs(4, 5, 6), expected(4, 5, 6), local(4, 5, 6)
    real(c_double) :: ys(3)
    mine = reshape([(1000 * me + i, i = 1, 120)], shape(mine))
    theirs = mine + 1000 * (prev - me)
    cube = 0; line = 0; expected = 0; local = 0
    particles = [(particle(i, me + i), i = 1, 3)]
    call shmem_barrier_all()
    call shmem_put(cube(1, :, :), mine(4, :, :), 30, next)
    call shmem_put_nbi(ctx, cube(2:3, 5:1:-2, 1:2), mine(1:3, 2, 1:4), 12, next)
    call shmem_put(cube(4, 1:3, 4:6), mine, 7, next)
    call shmem_put(cube(:, 3:2, 1), mine(1, :, :), 0, next)
    call shmem_put(line(1), mine(2:3, :, 2), 10, next)
    call shmem_iput(line(11:), mine, 3, 2, 4, next)
    call shmem_p(z, cmplx(me, -me - 1, c_double), next)
    call shmem_ctx_quiet(ctx)
    call shmem_barrier_all()
    expected(1, :, :) = theirs(4, :, :)
    expected(2:3, 5:1:-2, 1:2) = reshape(theirs(1:3, 2, 1:4), [2, 3, 2])
    expected(4, 1:3, 4:6) = reshape([(1000 * prev + i, i = 1, 7), 0, 0], [3, 3])
    CHECK(all(cube == expected))
    CHECK(all(line(:10) == [theirs(2:3, :, 2)]) .and. all(line(11:20:3) == 1000 * prev + [1, 3, 5, 7]))
    CHECK(z == cmplx(prev, -prev - 1, c_double) .and. shmem_g(z, next) == cmplx(me, -me - 1, c_double))

    call shmem_get_nbi(local(3, :, 6:1:-1), cube(1, :, :), 30, next)
    call shmem_get(ys, particles%y, 3, next)
    call shmem_quiet()
    CHECK(all(local(3, :, 6:1:-1) == mine(4, :, :)) .and. count(local /= 0) == 30)
    CHECK(all(ys == next + [1, 2, 3]))
    call assumed_size(local, cube)
    CHECK(local(1, 5, 6) == mine(4, 5, 6))
    call shmem_barrier_all()
    call shmem_putmem(particles(::2), [particle(7, 8), particle(9, 10)], 2 * c_sizeof(particles(1)), next)
    call shmem_barrier_all()
    CHECK(all(particles%x == [7, 2, 9]) .and. all(particles%y == [8, me + 2, 10]))
  end subroutine

  subroutine assumed_size(dest, source)
    integer :: dest(*), source(4, *)
    call shmem_get(dest, source, 120, next)
  end subroutine

  subroutine atomics_and_signals()
    integer(c_int64_t), save :: counter = 0, signal = 0
    integer(c_long), save :: lock = 0
    integer, save :: bits = 0, payload(2), guarded = 0
    real(c_double), save :: level = 0.5d0
    call shmem_atomic_add(ctx, counter, 2_c_int64_t**40, 0)
    call shmem_atomic_or(bits, 2**me, 0)
    CHECK(shmem_atomic_swap(level, 1.5d0, next) == 0.5d0)
    call shmem_set_lock(lock)
    call shmem_p(guarded, shmem_g(guarded, 0) + 1, 0)
    call shmem_clear_lock(lock)
    call shmem_put_signal(payload, [me, 7], 2, signal, 3_c_int64_t, SHMEM_SIGNAL_ADD, next)
    call shmem_add_signal(ctx, signal, 4_c_int64_t, next)
    call shmem_ctx_quiet(ctx)
    CHECK(shmem_signal_wait_until(signal, SHMEM_CMP_EQ, 7_c_int64_t) == 7)
    CHECK(all(payload == [prev, 7]))
    call shmem_barrier_all()
    CHECK(shmem_atomic_fetch(counter, 0) == pes * 2_c_int64_t**40)
    CHECK(shmem_atomic_compare_swap(bits, -1, 0, 0) == 2**pes - 1)
    CHECK(shmem_g(guarded, 0) == pes .and. level == 1.5d0)
  end subroutine

  subroutine waits()
    integer(c_int16_t), save :: flags(4) = 0
    integer(c_size_t) :: indices(4)
    CHECK(shmem_test_any(flags, 4, cmp=SHMEM_CMP_NE, cmp_value=0_c_int16_t) == 0)
    call shmem_barrier_all()
    call shmem_put(flags(1::3), int([5, 6], c_int16_t), 2, next)
    CHECK(shmem_wait_until_any(flags, 4, [1, 0, 0, 0], SHMEM_CMP_NE, 0_c_int16_t) == 4)
    call shmem_wait_until_all_vector(flags, 4, cmp=SHMEM_CMP_EQ, cmp_values=int([5, 0, 0, 6], c_int16_t))
    CHECK(shmem_test_some(flags, 4, indices, cmp=SHMEM_CMP_GT, cmp_value=0_c_int16_t) == 2)
    CHECK(all(indices(:2) == [1, 4]))
    CHECK(shmem_test(flags(1), SHMEM_CMP_EQ, 5_c_int16_t) == 1)
  end subroutine

  subroutine teams()
    type(shmem_team_t) :: evens
    type(shmem_team_config_t) :: config
    integer, save :: dest(32), source(32)
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, (pes + 1) / 2, config_mask=0, new_team=evens) == 0)
    CHECK((evens == SHMEM_TEAM_INVALID) .eqv. modulo(me, 2) == 1)
    if (evens /= SHMEM_TEAM_INVALID) then
      CHECK(shmem_team_my_pe(evens) == me / 2)
      CHECK(shmem_team_get_config(evens, SHMEM_TEAM_NUM_CONTEXTS, config) == 0)
      CHECK(config%num_contexts == 0)
      CHECK(shmem_sync(evens) == 0)
    end if
    call shmem_team_destroy(evens)
    source = [(100 * me + i, i = 1, 32)]
    CHECK(shmem_alltoall(SHMEM_TEAM_WORLD, dest(:pes), source(:pes), 1) == 0)
    CHECK(all(dest(:pes) == [(100 * i + me + 1, i = 0, pes - 1)]))
    call shmem_barrier_all()
    CHECK(shmem_broadcast(SHMEM_TEAM_WORLD, dest, source, 32, 1) == 0)
    CHECK(all(dest == [(100 + i, i = 1, 32)]))
    call shmem_barrier_all()
    CHECK(shmem_sum_exscan(SHMEM_TEAM_WORLD, dest(1), source(1), 1) == 0)
    CHECK(dest(1) == sum([(100 * i + 1, i = 0, me - 1)]))
  end subroutine

  subroutine memory_and_extensions()
    type(c_ptr) :: memory
    integer, pointer :: heap(:)
    integer, target :: total
    character(SHMEM_MAX_NAME_LEN) :: name
    integer(c_int64_t) :: bytes
    type(shmemx_queue_t) :: queue
    memory = shmem_malloc(10 * 4)
    call c_f_pointer(memory, heap, [10])
    CHECK(c_associated(shmem_ptr(heap(3:), me), c_loc(heap(3))))
    CHECK(shmem_addr_accessible(heap, next) == 1)
    CHECK(shmem_addr_accessible(total, next) == 0)
    call shmem_free(memory)
    call shmem_info_get_name(name)
    CHECK(name == SHMEM_VENDOR_STRING)
    name = 'tcp_bytes'
    CHECK(shmemx_query_counter(name, bytes) == 0)
    total = 0
    CHECK(shmemx_queue_create(SHMEM_TEAM_WORLD, c_sizeof(total), add_items, c_loc(total), queue) == 0)
    do i = 1, 10
      call shmemx_queue_push(queue, i, next)
    end do
    call shmemx_queue_destroy(queue)
    CHECK(total == 55 * (prev + 1))
  end subroutine
end program
