# Sets WARNING_FLAGS; CALL_FLAGS, for code that calls across a library's boundary; and
# CXX_RUNTIME_LIBS, for C programs that link the archive.
AC_DEFUN([TRANSOM_COMPILER], [
  AC_LANG_PUSH([C++])
  saved_CXXFLAGS=$CXXFLAGS
  CXXFLAGS="-std=c++20 $CXXFLAGS"
  AC_MSG_CHECKING([whether $CXX compiles C++20])
  AC_COMPILE_IFELSE(
    [AC_LANG_PROGRAM([[#include <concepts>
                       #include <span>]],
                     [[static_assert(std::integral<std::span<int>::size_type>);]])],
    [AC_MSG_RESULT([yes])],
    [AC_MSG_RESULT([no])
     AC_MSG_ERROR([$CXX does not compile C++20; set CXX to GCC 12, Clang 14 or later])])

  AC_CHECK_DECL([_LIBCPP_VERSION], [CXX_RUNTIME_LIBS="-lc++ -lm"], [CXX_RUNTIME_LIBS="-lstdc++ -lm"],
    [[#include <version>]])
  AC_SUBST([CXX_RUNTIME_LIBS])

  # A put inside a host is a handful of instructions, so the jump through the PLT shows.
  CXXFLAGS="-Werror -fno-plt"
  AC_MSG_CHECKING([whether $CXX takes -fno-plt])
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM()],
    [AC_MSG_RESULT([yes]); CALL_FLAGS=-fno-plt],
    [AC_MSG_RESULT([no]); CALL_FLAGS=])
  CXXFLAGS=$saved_CXXFLAGS
  AC_LANG_POP([C++])
  AC_SUBST([CALL_FLAGS])

  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])],
    [], [enable_werror=no])
  WARNING_FLAGS="-Wall -Wextra"
  AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
  AC_SUBST([WARNING_FLAGS])
])
