# Sets MPI_CPPFLAGS, MPI_LIBS and MPIRUN. The flags are taken out of MPI's compiler wrapper, so that
# only mpi-glue/ sees mpi.h and oshcc decides the order of the include and link lines.
AC_DEFUN([TRANSOM_MPI], [
  AC_ARG_VAR([MPICC], [the C compiler wrapper of Open MPI or MPICH (default: mpicc)])
  AC_ARG_VAR([MPIRUN], [its launcher (default: the mpirun beside MPICC)])
  : "${MPICC:=mpicc}"

  AC_MSG_CHECKING([for the flags of $MPICC])
  AS_IF([mpi_command=$($MPICC -show 2>&AS_MESSAGE_LOG_FD)], [], [
    AC_MSG_RESULT([no])
    AC_MSG_ERROR([cannot run $MPICC -show; install Open MPI or MPICH (Debian: libopenmpi-dev),
or set MPICC])])
  # MPI 3 dropped the C++ bindings, but mpi.h would still make C++ code need their library.
  MPI_CPPFLAGS="-DOMPI_SKIP_MPICXX -DMPICH_SKIP_MPICXX"
  MPI_LIBS=
  for word in $mpi_command; do
    AS_CASE([$word],
      [-I*], [MPI_CPPFLAGS="$MPI_CPPFLAGS -isystem ${word@%:@-I}"],
      [-D*], [MPI_CPPFLAGS="$MPI_CPPFLAGS $word"],
      [-L* | -l* | -Wl,* | -pthread], [MPI_LIBS="$MPI_LIBS $word"])
  done
  AC_MSG_RESULT([$MPI_LIBS])

  saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
  CPPFLAGS="$MPI_CPPFLAGS $CPPFLAGS" LIBS="$MPI_LIBS $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPI_Finalize();]])], [],
    [AC_MSG_ERROR([$CC cannot link an MPI program with the flags of $MPICC; see config.log])])
  AC_CHECK_DECL([OPEN_MPI], [mpi_name="Open MPI"],
    [AC_CHECK_DECL([MPICH_VERSION], [mpi_name=MPICH], [mpi_name="another MPI"],
      [[#include <mpi.h>]])],
    [[#include <mpi.h>]])
  CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS

  # Under another MPI's launcher each process would believe that it is the whole job.
  AC_MSG_CHECKING([for the launcher of $MPICC])
  : "${MPIRUN:=$(command -v "$MPICC" | sed 's,mpicc\(@<:@^/@:>@*\)$,mpirun\1,')}"
  AS_IF([mpirun_path=$(command -v "$MPIRUN") && test "$mpirun_path" != "$(command -v "$MPICC")"],
    [MPIRUN=$mpirun_path; AC_MSG_RESULT([$MPIRUN])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([found no launcher for $MPICC; install it (Debian: openmpi-bin), or set MPIRUN])])

  AC_SUBST([MPI_CPPFLAGS])
  AC_SUBST([MPI_LIBS])
  AC_SUBST([MPI_NAME], [$mpi_name])
  AC_DEFINE_UNQUOTED([TRANSOM_BUILD_MPI], ["$mpi_name"], [The MPI that starts jobs.])
  AC_DEFINE_UNQUOTED([TRANSOM_BUILD_MPIRUN], ["$MPIRUN"], [Its launcher.])
])
