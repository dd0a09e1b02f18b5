# Sets CUDA_CFLAGS, NVCC and the conditionals HAVE_CUDA and HAVE_NVCC. The library needs only
# cuda.h: it loads the driver at run time.
AC_DEFUN([TRANSOM_CUDA], [
  AC_ARG_WITH([cuda],
    [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
      [offer a heap in GPU memory, with the CUDA Toolkit in DIR (default: if it is found)])],
    [], [with_cuda=check])
  AS_CASE([$with_cuda],
    [no], [cuda_places=],
    [yes | check], [
      cuda_nvcc=$(command -v nvcc)
      cuda_places="$CUDA_HOME $CUDA_PATH ${cuda_nvcc%/bin/nvcc} /usr/local/cuda /opt/cuda /usr"],
    [cuda_places=$with_cuda])

  AC_MSG_CHECKING([for CUDA Toolkit 11.7 or later])
  cuda_home=
  for place in $cuda_places; do
    cuda_version=$(sed -n 's/^@%:@define CUDA_VERSION *//p' "$place/include/cuda.h" 2>/dev/null)
    AS_IF([test "${cuda_version:-0}" -ge 11070], [cuda_home=$place; break])
  done
  AC_MSG_RESULT([${cuda_home:-no}])

  AS_IF([test -n "$cuda_home"], [
    cuda_summary="Toolkit $((cuda_version / 1000)).$((cuda_version % 1000 / 10))"
    # Naming /usr/include would upset the order of the C++ library's headers.
    AS_IF([test "$cuda_home" != /usr], [CUDA_CFLAGS="-isystem $cuda_home/include"])
    # The example calls cudaLaunchKernelEx.
    AS_IF([grep -qs cudaLaunchKernelEx "$cuda_home/include/cuda_runtime.h"],
      [AC_PATH_PROG([NVCC], [nvcc], [], [$cuda_home/bin])])
  ], [
    AS_CASE([$with_cuda],
      [no], [cuda_summary="no (--without-cuda)"],
      [check], [cuda_summary="no (the CUDA Toolkit was not found)"],
      [AC_MSG_ERROR([--with-cuda needs include/cuda.h of CUDA 11.7 or later; name its folder with --with-cuda=DIR])])
  ])
  AC_SUBST([CUDA_CFLAGS])
  AM_CONDITIONAL([HAVE_CUDA], [test -n "$cuda_home"])
  AM_CONDITIONAL([HAVE_NVCC], [test -n "$NVCC"])
  AC_DEFINE_UNQUOTED([TRANSOM_BUILD_CUDA], ["$cuda_summary"], [The CUDA Toolkit, or why none.])
])
