# Sets SANITIZER_FLAGS, which serve for both compiling and linking.
AC_DEFUN([TRANSOM_SANITIZER], [
  AC_ARG_ENABLE([sanitizer],
    [AS_HELP_STRING([--enable-sanitizer=LIST],
      [build with -fsanitize=LIST, such as thread or address,undefined])],
    [], [enable_sanitizer=no])
  SANITIZER_FLAGS=
  AS_IF([test "$enable_sanitizer" != no], [
    SANITIZER_FLAGS="-fsanitize=$enable_sanitizer -fno-sanitize-recover=all -fno-omit-frame-pointer"
    AC_LANG_PUSH([C++])
    saved_CXXFLAGS=$CXXFLAGS
    CXXFLAGS="$SANITIZER_FLAGS $CXXFLAGS"
    AC_MSG_CHECKING([whether $CXX links with -fsanitize=$enable_sanitizer])
    AC_LINK_IFELSE([AC_LANG_PROGRAM()],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       AC_MSG_ERROR([$CXX cannot build with -fsanitize=$enable_sanitizer; name a sanitizer that it
has, such as --enable-sanitizer=thread, and install its run-time library])])
    # Clang links the support for these two only into C++ programs, and most of ours are C.
    CXXFLAGS="-fno-sanitize=vptr,function $CXXFLAGS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM()],
      [SANITIZER_FLAGS="$SANITIZER_FLAGS -fno-sanitize=vptr,function"])
    CXXFLAGS=$saved_CXXFLAGS
    AC_LANG_POP([C++])
  ])
  AC_SUBST([SANITIZER_FLAGS])
  AC_DEFINE_UNQUOTED([TRANSOM_BUILD_SANITIZER], ["$enable_sanitizer"], [The sanitizers, or "no".])
  AM_CONDITIONAL([SANITIZED], [test "$enable_sanitizer" != no])
])
