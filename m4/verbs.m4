# Sets VERBS_CFLAGS, VERBS_LIBS and the conditional HAVE_VERBS.
AC_DEFUN([TRANSOM_VERBS], [
  AC_ARG_WITH([verbs],
    [AS_HELP_STRING([--with-verbs], [use RDMA through rdma-core (default: if it is found)])],
    [], [with_verbs=check])
  AS_CASE([$with_verbs], [yes | no | check], [],
    [AC_MSG_ERROR([--with-verbs takes no path; put rdma-core's pkgconfig in PKG_CONFIG_PATH])])
  have_verbs=no
  verbs_summary="no (--without-verbs)"
  AS_IF([test "$with_verbs" != no], [
    PKG_CHECK_MODULES([VERBS], [libibverbs >= 1.13.35],
      [have_verbs=yes verbs_summary="libibverbs $($PKG_CONFIG --modversion libibverbs)"],
      [verbs_summary="no (rdma-core 35 or later was not found)"])
  ])
  AS_IF([test "$with_verbs,$have_verbs" = yes,no],
    [AC_MSG_ERROR([--with-verbs needs rdma-core 35 or later; install it (Debian: libibverbs-dev)])])
  AM_CONDITIONAL([HAVE_VERBS], [test "$have_verbs" = yes])
  AC_DEFINE_UNQUOTED([TRANSOM_BUILD_VERBS], ["$verbs_summary"], [The verbs library, or why none.])
])
