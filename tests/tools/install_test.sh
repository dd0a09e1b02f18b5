#!/usr/bin/env bash
# make install, and what it installs.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

make_at() { succeeds make -C "$build_dir" "$1" DESTDIR="$PWD/stage" prefix=/opt/transom; }

test_an_installation_works_wherever_it_is_moved() {
  make_at install
  mv stage/opt/transom 'moved prefix'
  local bin="$PWD/moved prefix/bin"
  for file in include/{,mpp/}{shmem,shmemx,pshmem}.h lib/libtransom.so; do
    [[ -f "$bin/../$file" ]] || fail "$file was not installed"
  done

  ln -s "$bin/oshc++" linked-oshc++
  succeeds "$bin/oshcc" "$source_dir/tests/tools/hello.c" -o hello
  succeeds ./linked-oshc++ -x c++ "$source_dir/tests/tools/hello.c" -o hello++
  succeeds ldd hello hello++ "$bin/transom-bench"
  expect_lines 3 "libtransom.* => $PWD/moved prefix/"
  succeeds "$bin/oshrun" -n 1 ./hello : -n 1 ./hello++
  expect_lines 2 '^Transom.* [01]/2$'
  succeeds "$bin/transom-info" build
}

test_uninstall_leaves_no_file() {
  make_at install
  make_at uninstall
  succeeds find stage ! -type d
  expect_lines 0 .
}

run_tests Install
