# Sets HWLOC_CFLAGS and HWLOC_LIBS.
AC_DEFUN([TRANSOM_HWLOC], [
  PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0], [],
    [AC_MSG_ERROR([hwloc 2 is missing; install it (Debian: libhwloc-dev), or set PKG_CONFIG_PATH])])
  hwloc_version=$($PKG_CONFIG --modversion hwloc)
  AC_DEFINE_UNQUOTED([TRANSOM_BUILD_HWLOC], ["$hwloc_version"], [The version of hwloc.])
])
