#!/usr/bin/env bash
# installed.sh PREFIX: what users do with an installation. It needs no build tree.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

prefix=$(realpath "$1")
PATH=$prefix/bin:$PATH
hello=$source_dir/tests/tools/hello.c
with_mpi=$source_dir/examples/with_mpi.c
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig

# runs PROGRAM: it is hello.c, and has taken our header and our library.
runs() {
  succeeds oshrun -n 2 "$1"
  expect_lines 2 '^Transom.* [01]/2$'
}

test_the_wrappers() {
  ln -s "$prefix/bin/oshc++" linked-oshc++
  succeeds oshcc "$hello" -o hello
  succeeds ./linked-oshc++ -x c++ "$hello" -o hello++
  succeeds oshrun -n 1 ./hello : -n 1 ./hello++
  expect_lines 2 '^Transom.* [01]/2$'
  succeeds ldd hello hello++ "$prefix/bin/transom-bench"
  [[ -e $prefix/lib/libtransom.so ]] && linked=3 || linked=0
  expect_lines "$linked" "libtransom.* => $prefix/"
  succeeds oshcc "$with_mpi" -o with_mpi
  succeeds oshrun -n 2 ./with_mpi
  expect_lines 0 '^transom: '
}

test_the_commands() {
  succeeds oshrun -n 2 transom-bench --time 0.01 --sizes 8 get-latency
  succeeds oshrun -n 2 transom-info --check
  expect_lines 1 ' shm +[0-9.]+ us +[0-9]+ MB/s$'
}

test_pkg_config() {
  # It quotes its answer for a shell.
  eval "succeeds cc \"\$hello\" -o hello $(pkg-config --cflags --libs transom)"
  runs ./hello
  eval "succeeds cc \"\$with_mpi\" -o with_mpi $(pkg-config --cflags --libs transom)"
  succeeds oshrun -n 2 ./with_mpi
  [[ -e $prefix/lib/libtransom.a ]] || return 0
  flags=$(pkg-config --cflags --static --libs transom)
  eval "succeeds cc \"\$hello\" -o static ${flags/-ltransom/-l:libtransom.a}"
  runs ./static
}

test_cmake() {
  cat >CMakeLists.txt <<PROJECT
cmake_minimum_required(VERSION 3.16)
project(hello C)
find_package(Transom 99 QUIET)
if(Transom_FOUND)
  message(FATAL_ERROR "it claims a later version")
endif()
find_package(Transom 0.1 REQUIRED)
add_executable(hello "$hello")
add_executable(with_mpi "$with_mpi")
target_link_libraries(hello Transom::transom)
target_link_libraries(with_mpi Transom::transom)
add_custom_target(run \${Transom_OSHRUN} -n 2 ./with_mpi)
PROJECT
  succeeds cmake -B build -DCMAKE_PREFIX_PATH="$prefix"
  succeeds cmake --build build
  runs build/hello
  succeeds cmake --build build --target run
}

test_other_link_names() {
  [[ -n $(compgen -G "$prefix/lib/libsma.*") ]] || return 0
  for name in sma oshmem; do
    flags=$(oshcc --showme:link)
    eval "succeeds cc \"\$hello\" -o hello $(oshcc --showme:compile) ${flags/-ltransom/-l$name}"
    runs ./hello
  done
}

# As Kokkos Remote Spaces does, with Open MPI's library in the system's directories.
test_a_search_for_liboshmem_finds_transom_and_refuses_another_header() {
  [[ -e $prefix/lib/libtransom.so && -e $prefix/lib/liboshmem.so ]] || return 0
  mkdir other
  echo 'void shmem_init(void);' >other/shmem.h
  printf '#include <shmem.h>\nint main(void) { shmem_init(); }\n' >mixed.c
  printf 'find_library(library NAMES oshmem sma)\nfind_path(headers shmem.h)\n' >FindSHMEM.cmake
  cat >CMakeLists.txt <<PROJECT
cmake_minimum_required(VERSION 3.16)
project(hello C)
set(CMAKE_MODULE_PATH \${CMAKE_SOURCE_DIR})
find_package(SHMEM)
include_directories(\${headers})
link_libraries(\${library})
add_executable(hello "$hello")
add_executable(mixed mixed.c)
target_include_directories(mixed BEFORE PRIVATE other)
PROJECT
  succeeds cmake -B build -DSHMEM_ROOT="$prefix"
  succeeds cmake --build build
  runs build/hello
  expect_status 1 build/mixed
  expect_lines 1 "^transom: the executable .* calls shmem_init without Transom's shmem.h"
}

test_every_manual_page_is_found_and_well_formed() {
  for page in "$source_dir"/docs/man/*; do
    name=${page##*/}
    MANPATH=$prefix/share/man succeeds man --warnings=w "${name##*.}" "${name%.*}"
    expect_lines 1 '^NAME$'
    expect_lines 0 '^(troff|man):'
  done
}

run_tests Installed
