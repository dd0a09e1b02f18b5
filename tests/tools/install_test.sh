#!/usr/bin/env bash
# make install, and what it installs.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

make_at() { succeeds make -C "$build_dir" "$1" DESTDIR="$PWD/stage" prefix=/opt/transom "${@:2}"; }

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

# Every name in the prefix, with what it holds or points to.
inventory() { find stage -type l -printf '%p %l\n' -o -type f -exec cksum {} + | sort; }

# other_package FILE...: beneath the prefix. FILE=TARGET is a symbolic link.
other_package() {
  local file path
  for file; do
    path=stage/opt/transom/${file%=*}
    mkdir -p "${path%/*}"
    rm -f "$path"
    if [[ $file == *=* ]]; then ln -s "${file#*=}" "$path"; else echo "the other $file" >"$path"; fi
  done
}

test_a_shared_prefix_loses_no_file() {
  other_package bin/{opal_wrapper,oshcc=opal_wrapper,oshrun=/etc/alternatives/none,oshcxx} \
    share/man/man1/{oshcc.1,oshrun.1=mpirun.1,oshc++.1.gz,oshCC.1} lib/liboshmem.so{.40,=liboshmem.so.40}
  inventory >before
  make_at install enable_link_names=auto
  expect_lines 4 'belongs to another package, and stays'
  succeeds comm -23 before <(inventory)
  expect_lines 0 .
  [[ ! -e stage/opt/transom/share/man/man1/oshc++.1 ]] || fail 'it hides the compressed page'
  for name in transom-oshcc oshc++; do succeeds "stage/opt/transom/bin/$name" --showme:version; done
  succeeds ls stage/opt/transom/lib/libsma.*
  expect_status 2 make -C "$build_dir" install-exec-hook DESTDIR="$PWD/stage" prefix=/opt/transom enable_link_names=yes
  expect_lines 1 'leave out --enable-link-names$'
  make_at uninstall
  diff before <(inventory)
}

test_another_header_stops_the_installation_before_it_writes() {
  for header in shmem.h mpp/shmem.h=../nowhere.h; do
    rm -rf stage
    other_package "include/$header"
    inventory >before
    expect_status 2 make -j2 -C "$build_dir" install DESTDIR="$PWD/stage" prefix=/opt/transom
    expect_lines 1 "include/${header%=*} belongs to another package; configure"
    diff before <(inventory)
  done
}

test_uninstall_leaves_what_another_package_has_replaced() {
  local files=(include/{shmem.h,shmem.mod,mpp/shmem.h} bin/oshcc=opal_wrapper lib/libsma.so share/man/man1/oshrun.1)
  other_package "${files[@]}"
  inventory >before
  rm -r stage
  make_at install
  other_package "${files[@]}"
  make_at uninstall
  diff before <(inventory)
}

# Version 0.1.0 installed the commands as plain files, and the library's other names as links.
test_an_earlier_installation_is_replaced() {
  make_at install
  inventory >fresh
  (
    cd stage/opt/transom
    for file in bin/osh{cc,run} share/man/man1/osh{cc,c++}.1; do mv "${file%/*}/transom-${file##*/}" "$file"; done
    echo '.so man1/oshcc.1' >share/man/man1/oshc++.1
    echo '/* earlier */' >>include/shmem.h
    [[ ! -e lib/libsma.so ]] || ln -sf libtransom.so lib/libsma.so
  )
  make_at install
  diff fresh <(inventory)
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
