#!/usr/bin/env bash
# releases.sh TARBALL MPICC...: an ordinary user builds and installs a release with each MPI, with
# and without rdma-core and CUDA, removes the source, and uses what is left. Run it in a private
# network, from a source tree that such a user can read.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

if ((EUID == 0)); then
  exec setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=/nonexistent "$0" "$@"
fi
command_limit=1200 # with both libraries, one make compiles every file twice
tarball=$(realpath "$1")
mpis=("${@:2}")
# The builds differ in a few files only.
export CCACHE_NOHASHDIR=1 CC='ccache gcc' CXX='ccache g++' CFLAGS='-O0 -g0' CXXFLAGS='-O0 -g0'

# install_from SOURCE OPTION...
install_from() {
  export CCACHE_DIR=$scratch/ccache CCACHE_BASEDIR=$PWD
  (cd "$1" && succeeds ./configure --prefix="$OLDPWD/prefix" "${@:2}" && succeeds make -j"$(nproc)" &&
    succeeds make install)
  rm -rf "$1"
  succeeds "$source_dir/tests/tools/installed.sh" prefix
  succeeds prefix/bin/transom-info build
}

# With programs in the place of the generators that fail when they are called.
from_tarball() {
  rm -rf prefix traps
  mkdir traps
  for tool in aclocal{,-1.16} autoconf autoheader automake{,-1.16} libtoolize python3; do
    ln -s /bin/false "traps/$tool"
  done
  tar -xf "$tarball"
  PATH=$PWD/traps:$PATH install_from transom-* "$@"
}

# with_each_mpi PATTERN OPTION...
with_each_mpi() {
  for mpicc in "${mpis[@]}"; do
    from_tarball MPICC="$mpicc" "${@:2}"
    expect_lines 2 "$1"
  done
}

test_with_verbs_and_cuda() { with_each_mpi 'verbs +libibverbs|CUDA +Toolkit' --with-verbs --with-cuda; }
test_with_verbs_alone() { with_each_mpi 'verbs +libibverbs|CUDA +no' --with-verbs --without-cuda; }
test_with_cuda_alone() { with_each_mpi 'verbs +no|CUDA +Toolkit' --without-verbs --with-cuda; }
test_with_neither() { with_each_mpi 'verbs +no|CUDA +no' --without-verbs --without-cuda; }

test_both_libraries_under_other_names_too() {
  from_tarball --enable-static
  succeeds ls prefix/lib
  expect_lines 6 '^lib(transom|sma|oshmem)\.(so|a)$'
}

test_from_a_clone() {
  printf '[safe]\ndirectory = *\n' >gitconfig
  GIT_CONFIG_GLOBAL=$PWD/gitconfig succeeds git clone "file://$source_dir" transom
  (cd transom && succeeds ./autogen.sh)
  install_from transom
}

run_tests Releases
