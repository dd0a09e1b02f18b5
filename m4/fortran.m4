# TRANSOM_FORTRAN_LINKS(FLAGS, LIBS): a command that builds conftest.f90. One reads a descriptor
# through another type, which an optimiser may assume that no program does.
AC_DEFUN([TRANSOM_FORTRAN_LINKS],
  [AC_RUN_LOG([$FC $FCFLAGS -O0 $1 conftest.f90 -o conftest$EXEEXT $2 >&AS_MESSAGE_LOG_FD])])

# Sets FORTRAN_MISSING to the reason why $FC cannot be used, if there is one. The program compares
# an array's descriptor with src/fortran/array.h.
AC_DEFUN([TRANSOM_FORTRAN_COMPILER], [
  AC_MSG_CHECKING([whether $FC can build programs with the shmem module])
  cat >conftest.f90 <<'PROGRAM'
[subroutine conftest_words(words) bind(C)
  use iso_c_binding
  integer(c_intptr_t) :: words(9)
  integer(c_int8_t) :: bytes(8)
  bytes = transfer(words(3), bytes)
  if (bytes(5) /= 2 .or. any(words([2, 5, 6, 8, 9]) /= [4, 3, 8, 7, 20])) error stop
end subroutine
program conftest
  use iso_c_binding
  interface
    subroutine conftest_words(words) bind(C)
      import
      integer(c_intptr_t) :: words(9)
    end subroutine
  end interface
  abstract interface
    subroutine described(array) bind(C)
      type(*), target :: array(..)
    end subroutine
  end interface
  procedure(described), pointer :: check
  integer(c_int32_t) :: array(5, 7)
  call c_f_procpointer(c_funloc(conftest_words), check)
  call check(array(::2, :))
end program]
PROGRAM
  AS_IF([! TRANSOM_FORTRAN_LINKS], [FORTRAN_MISSING="$FC does not compile Fortran 2018"],
    [test "$cross_compiling" != yes && ! AC_RUN_LOG([./conftest$EXEEXT])],
    [FORTRAN_MISSING="$FC does not describe arrays as gfortran and flang do"],
    [! TRANSOM_FORTRAN_LINKS([$SANITIZER_FLAGS])],
    [FORTRAN_MISSING="$FC lacks the sanitizers of $CXX"])
  AS_IF([test -z "$FORTRAN_MISSING"], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])

  FORTRAN_FLAGS=$SANITIZER_FLAGS
  for flag in -pthread $CALL_FLAGS; do
    AS_IF([TRANSOM_FORTRAN_LINKS([$flag])], [FORTRAN_FLAGS="$FORTRAN_FLAGS $flag"])
  done
])

# Sets MPI_FCFLAGS and MPI_FCLIBS. A compiled module serves one compiler, so $FC may be able to use
# ours but not MPI's.
AC_DEFUN([TRANSOM_FORTRAN_MPI], [
  : "${MPIFC:=$(command -v "$MPICC" | sed 's,mpicc\(@<:@^/@:>@*\)$,mpifort\1,')}"
  AC_MSG_CHECKING([whether $FC can use the Fortran bindings of $MPIFC])
  for word in $($MPIFC -show 2>&AS_MESSAGE_LOG_FD); do
    AS_CASE([$word],
      [-I* | -fallow-*], [MPI_FCFLAGS="$MPI_FCFLAGS $word"],
      [-L* | -l* | -Wl,*], [MPI_FCLIBS="$MPI_FCLIBS $word"])
  done
  printf '%s\n' 'use mpi' 'call MPI_Finalize(i)' 'end' >conftest.f90
  AS_IF([TRANSOM_FORTRAN_LINKS([$MPI_FCFLAGS], [$MPI_FCLIBS $MPI_LIBS])],
    [AC_MSG_RESULT([yes]); fortran_summary="$FC, with MPI from $MPIFC"],
    [AC_MSG_RESULT([no]); fortran_summary="$FC, without MPI's Fortran bindings; set MPIFC for them"
     MPI_FCFLAGS= MPI_FCLIBS=])
])

# The build only compiles a module that has no code, so it needs none of Libtool's Fortran support.
AC_DEFUN([TRANSOM_FORTRAN], [
  AC_ARG_ENABLE([fortran],
    [AS_HELP_STRING([--enable-fortran], [build the shmem module (default: if there is a compiler)])],
    [], [enable_fortran=auto])
  AC_ARG_VAR([FC], [the Fortran compiler (default: gfortran or flang)])
  AC_ARG_VAR([FCFLAGS], [its flags])
  AC_ARG_VAR([MPIFC], [MPI's Fortran compiler wrapper (default: the mpifort beside MPICC)])

  FORTRAN_MISSING= FORTRAN_FLAGS= MPI_FCFLAGS= MPI_FCLIBS=
  AS_IF([test "$enable_fortran" = no], [FORTRAN_MISSING="it was configured with --disable-fortran"], [
    AC_CHECK_TOOLS([FC], [gfortran flang flang-new])
    AS_IF([test -z "$FC"], [FORTRAN_MISSING="configure found no Fortran compiler"],
      [TRANSOM_FORTRAN_COMPILER])])
  AS_IF([test -z "$FORTRAN_MISSING"], [TRANSOM_FORTRAN_MPI],
    [test "$enable_fortran" = yes],
    [AC_MSG_ERROR([$FORTRAN_MISSING; install gfortran 12 or later, or set FC])],
    [fortran_summary="no: $FORTRAN_MISSING"])
  rm -f conftest.f90 conftest$EXEEXT

  AM_CONDITIONAL([FORTRAN], [test -z "$FORTRAN_MISSING"])
  AC_SUBST([FORTRAN_MISSING])
  AC_SUBST([FORTRAN_FLAGS])
  AC_SUBST([MPI_FCFLAGS])
  AC_SUBST([MPI_FCLIBS])
])
