TESTS += tests/fortran/fortran_test.sh
TESTS += tests/fortran/mpi_test.sh
EXTRA_DIST += tests/fortran/calls.F90
EXTRA_DIST += tests/fortran/fortran_test.sh
EXTRA_DIST += tests/fortran/mistakes.f90
EXTRA_DIST += tests/fortran/mpi_test.sh
EXTRA_DIST += tests/fortran/typed.inc
EXTRA_DIST += tests/fortran/with_mpi.F90
