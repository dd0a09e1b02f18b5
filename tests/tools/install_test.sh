#!/usr/bin/env bash
# make install, and what it installs.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

make_at() { succeeds make -C "$build_dir" "$1" DESTDIR="$PWD/stage" prefix=/opt/transom; }

test_an_installation_works_wherever_it_is_moved() {
  make_at install
  mv stage/opt/transom 'moved prefix'
  for file in include/{,mpp/}{shmem,shmemx,pshmem}.h share/doc/transom/{docs/faults.md,examples/ring.c}; do
    [[ -f "moved prefix/$file" ]] || fail "$file was not installed"
  done
  succeeds "$source_dir/tests/tools/installed.sh" 'moved prefix'
}

test_uninstall_leaves_no_file() {
  make_at install
  make_at uninstall
  succeeds find stage ! -type d
  expect_lines 0 .
}

test_the_module_file_names_the_configured_directories() {
  make_at install
  local bindir
  # shellcheck disable=SC2016  # make expands it
  bindir=$(env -u MAKEFLAGS -u MAKELEVEL make -s -C "$build_dir" --eval 'print: ; @echo $(bindir)' print)
  PATH=/usr/bin
  eval "$(MODULEPATH=$PWD/stage/opt/transom/share/modulefiles modulecmd bash load transom)"
  [[ $PATH == "$bindir"* && $MANPATH == *: ]] || fail "PATH=$PATH MANPATH=$MANPATH"
}

test_an_old_rdma_core_is_refused_by_configure() {
  printf '%s\n' 'Name: libibverbs' 'Description: a stub' 'Version: 1.12.34.0' >libibverbs.pc
  PKG_CONFIG_PATH=$PWD "$source_dir/configure" --with-verbs >log 2>&1 && fail 'it was accepted'
  succeeds grep 'needs rdma-core 35' log
}

run_tests Install
