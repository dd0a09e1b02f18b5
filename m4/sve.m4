# Defines TRANSOM_HAVE_SVE if single functions can use Arm's scalable vectors while the rest of the
# library runs on any aarch64 CPU.
AC_DEFUN([TRANSOM_SVE], [
  AC_LANG_PUSH([C++])
  AC_MSG_CHECKING([whether $CXX compiles single functions for SVE])
  AC_COMPILE_IFELSE(
    [AC_LANG_SOURCE([[#include <arm_sve.h>
                      __attribute__((target("+sve"))) long width() { return svcntb(); }]])],
    [AC_MSG_RESULT([yes])
     AC_DEFINE([TRANSOM_HAVE_SVE], [1], [Whether reductions may use SVE.])],
    [AC_MSG_RESULT([no])])
  AC_LANG_POP([C++])
])
