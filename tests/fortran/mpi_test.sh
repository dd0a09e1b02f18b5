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

if [[ -z ${GTEST_LIST_TESTS:-} ]] && ! grep -q '^MPI_FCLIBS = .*-l' Makefile; then
  echo "configure found no Fortran compiler that can use MPI's bindings"
  exit 77
fi
run_tests FortranBesideMpi
