! A block of calls.F90, for one ELEMENT type. Each PE sends to `next` and hears from `prev`.
block
  ELEMENT, save :: a(4), b(2, 2), s, gathered(64)
  ELEMENT :: local(4), mine, theirs
  type(shmemx_req_h) :: request
  mine = me + 1
  theirs = prev + 1
  a = 0
  b = mine
  local = [1, 2, 3, 4] * mine
  call shmem_barrier_all()
  call shmem_p(s, mine, next)
  call shmem_put(ctx, a(2), local, 2_c_size_t, next)
  call shmem_ctx_quiet(ctx)
  call shmem_barrier_all()
  CHECK(s == theirs .and. all(a == [0, 1, 2, 0] * theirs))
  CHECK(shmem_g(ctx, b(2, 1), prev) == theirs)
  call shmem_get_nbi(local, b, 3, prev)
  call shmem_quiet()
  CHECK(all(local == [theirs, theirs, theirs, 4_1 * mine]))
  CHECK(shmem_sum_reduce(SHMEM_TEAM_WORLD, a, b, 4) == 0)
  CHECK(all(a == pes * (pes + 1) / 2))
  CHECK(shmemx_fcollect_nb(SHMEM_TEAM_WORLD, gathered, b, 2, request) == 0)
  CHECK(shmemx_req_wait(request) == 0)
  CHECK(request == SHMEMX_REQ_INVALID)
  CHECK(all(gathered(:2 * pes) == [(i, i, i = 1, pes)]))
end block
#undef ELEMENT
