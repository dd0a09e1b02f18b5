AC_PREREQ([2.69])
AC_INIT([Transom], [0.1.0], [], [transom])
AC_CONFIG_SRCDIR([src/base/settings.h])
AC_CONFIG_AUX_DIR([config])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
# contrib/packaging replaces the rules that would uninstall another package's shmem.h.
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-override])
AM_SILENT_RULES([yes])

# The library and its tests each choose an optimisation level, which Autoconf's default would
# override. Flags that the user gives still do.
: "${CFLAGS=}" "${CXXFLAGS=}"
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])
AM_CONDITIONAL([SHARED], [test "$enable_shared" = yes])
AC_PROG_LN_S
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([link-names],
  [AS_HELP_STRING([--enable-link-names],
    [also install the library as libsma and liboshmem (default: where those names are free)])],
  [], [enable_link_names=auto])
AS_CASE([$enable_link_names], [yes | no | auto], [],
  [AC_MSG_ERROR([--enable-link-names=$enable_link_names: use yes, no or auto])])
AC_SUBST([enable_link_names])

TRANSOM_COMPILER
TRANSOM_SVE
TRANSOM_SANITIZER
TRANSOM_MPI
TRANSOM_HWLOC
TRANSOM_LIBDW
TRANSOM_VERBS
TRANSOM_CUDA
TRANSOM_FORTRAN
TRANSOM_GTEST

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

cat <<SUMMARY

$PACKAGE_STRING
  prefix       $prefix
  libraries    shared: $enable_shared, static: $enable_static, as libsma and liboshmem: $enable_link_names
  compiler     $CXX $CXXFLAGS
  MPI          $mpi_name, from $MPICC; jobs start with $MPIRUN
  hwloc        $hwloc_version
  verbs        $verbs_summary
  CUDA         $cuda_summary
  Fortran      $fortran_summary
  tests        $gtest_summary
  sanitizer    $enable_sanitizer
  -Werror      $enable_werror
SUMMARY
