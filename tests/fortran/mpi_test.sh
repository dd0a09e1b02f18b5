#!/usr/bin/env bash
# The shmem module beside each of MPI's three Fortran bindings, from the build tree.
# shellcheck disable=SC2317 # run_tests calls the tests
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/../tools/harness.sh"

in_any_order() {
  succeeds oshfort "$1" "$source_dir/tests/fortran/with_mpi.F90" -o with_mpi
  for order in MSsm MSms SMms SMsm SsMm; do
    succeeds oshrun -n 2 ./with_mpi $order
    expect_lines 2 '^passed$'
    expect_lines 0 '^transom: '
  done
}

test_the_mpi_module() { in_any_order -DBINDING=mpi; }
test_the_mpi_f08_module() { in_any_order -DBINDING=mpi_f08; }
test_mpif_h() { in_any_order -UBINDING; }

test_a_communicator_numbers_the_pes() {
  succeeds oshfort "$source_dir/tests/fortran/reversed.f90" -o reversed
  succeeds oshrun -n 2 ./reversed
  expect_lines 2 'shmemx_init_with_comm: MPI has not started'
  expect_lines 2 '^rank (0 is PE 1|1 is PE 0)$'
}

if [[ -z ${GTEST_LIST_TESTS:-} ]] && ! grep -q '^MPI_FCLIBS = .*-l' Makefile; then
  echo "configure found no Fortran compiler that can use MPI's bindings"
  exit 77
fi
run_tests FortranBesideMpi
