# Sets GTEST_CFLAGS, GTEST_LIBS and the conditional HAVE_GTEST. Only make check needs them.
AC_DEFUN([TRANSOM_GTEST], [
  PKG_CHECK_MODULES([GTEST], [gtest],
    [have_gtest=yes gtest_summary="GoogleTest $($PKG_CONFIG --modversion gtest)"],
    [have_gtest=no gtest_summary="no (GoogleTest was not found)"])
  AM_CONDITIONAL([HAVE_GTEST], [test "$have_gtest" = yes])
  AM_SUBST_NOTMAKE([GTEST_LIBS])dnl tests/support/Makefile.inc adds an object to it
])
