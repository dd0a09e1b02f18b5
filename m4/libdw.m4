# Sets LIBDW_LIBS. Its pkg-config file would also ask for those of the compression libraries.
AC_DEFUN([TRANSOM_LIBDW], [
  libdw_missing="elfutils' libdw is missing; install it (Debian: libdw-dev), or set CPPFLAGS and LDFLAGS"
  AC_CHECK_HEADER([elfutils/libdwfl.h], [], [AC_MSG_ERROR([$libdw_missing])])
  AC_CHECK_LIB([dw], [dwfl_report_elf], [LIBDW_LIBS=-ldw], [AC_MSG_ERROR([$libdw_missing])])
  AC_SUBST([LIBDW_LIBS])
])
