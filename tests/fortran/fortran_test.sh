#!/usr/bin/env bash
# The shmem module and oshfort, from the build tree.
# shellcheck disable=SC2317 # run_tests calls the tests
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/../tools/harness.sh"

here=$source_dir/tests/fortran

test_each_kind_of_call() {
  succeeds oshfort -O3 "$here/calls.F90" -o calls
  for transport in shm tcp; do
    TRANSOM_TRANSPORTS=$transport TRANSOM_STATS=1 succeeds oshrun -n 3 ./calls
    expect_lines 3 '^passed$'
  done
}

test_the_example() {
  succeeds oshfort -O2 "$source_dir/examples/heat.f90" -o heat
  succeeds oshrun -n 3 ./heat
  expect_lines 1 'which is right$'
}

# is_refused MISTAKE MESSAGE
is_refused() {
  expect_status 1 ./mistakes "$1"
  expect_lines 1 "$2.* at mistakes.f90:$(grep -n "'$1'" "$here/mistakes.f90" | cut -d: -f1)\\b"
}

test_messages_and_profiles_name_the_callers_line() {
  succeeds oshfort -g "$here/mistakes.f90" -o mistakes
  is_refused too_many 'shmem_put: dest has 4 elements, but the call needs 5'
  is_refused negative 'shmem_get: the count is -1'
  is_refused unallocated 'shmem_get: dest has no memory'
  is_refused stride 'shmem_iput: dest has 4 elements, but the call needs 5'
  is_refused gaps 'shmem_sum_reduce: source is an array section with gaps'
  is_refused private 'shmem_int32_p: dest .*symmetric'
  is_refused no_pe 'shmem_put: .* 9'
  TRANSOM_PROFILE=profile succeeds ./mistakes
  grep -n 'profiled$' "$here/mistakes.f90" | while IFS=: read -r line _; do
    succeeds grep "mistakes.f90:$line\\b" profile/profile.json
  done
  succeeds python3 "$source_dir/tests/job/profile_holds.py" profile \
    <<<'[(site["count"], site["bytes"]) for site in profile["sites"] if site["call"] == "shmem_put"] == [(1, 16)] * 2'
}

test_a_global_exit_keeps_what_was_written() {
  succeeds oshfort "$here/mistakes.f90" -o mistakes
  expect_status 3 ./mistakes exit
  succeeds grep 'before the exit' written
}

# compiles STATUS STATEMENT
compiles() {
  printf '%s\n' 'use shmem' 'integer, save :: a(4), b(4)' 'real, save :: r(4)' "$2" end >program.f90
  expect_status "$1" oshfort -fsyntax-only program.f90
}

test_a_temporary_that_would_lose_data_does_not_compile() {
  compiles 0 'call shmem_put(a, b + 1, 4, 0); call shmem_put_nbi(a, b, 4, 0)'
  compiles 1 'call shmem_put_nbi(a, b + 1, 4, 0)'
  compiles 1 'call shmem_put_nbi(a, b([1, 3]), 2, 0)'
  compiles 1 'call shmem_get(a([1, 3]), b, 2, 0)'
  compiles 1 'call shmem_put(a, r, 4, 0)'
}

test_the_library_needs_no_fortran_runtime() {
  succeeds oshcc "$source_dir/tests/tools/hello.c" -o hello
  succeeds ldd hello
  expect_lines 0 'libgfortran|libmpi_|libmpichfort'
}

if [[ -z ${GTEST_LIST_TESTS:-} ]] && ! reason=$(oshfort --showme:version 2>&1); then
  echo "$reason"
  exit 77
fi
run_tests Fortran
