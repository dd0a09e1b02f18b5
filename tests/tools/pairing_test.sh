#!/usr/bin/env bash
# shmem.h with another OpenSHMEM's library, and what its guard against that must leave working.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

include=-I$source_dir/include
guard=transom_shmem_h_needs_libtransom

make_another_library() {
  cat >other.c <<'LIBRARY'
void shmem_init(void) {}
int shmem_init_thread(int requested, int *provided) { return 0; }
void start_pes(int npes) {}
void pshmem_init(void) {}
LIBRARY
  succeeds cc -shared -fPIC other.c -o libother.so
}

# The header has one guard for GCC and one for Clang, and the languages treat each differently.
with_each_compiler() {
  local language
  for language in c c++; do
    "$@" gcc -x $language
    "$@" clang -x $language -fuse-ld=lld
  done
}

does_not_link() {
  expect_status 1 "$@" "$include" -O2 -flto -ffunction-sections -Wl,--gc-sections start.c -L. -lother
  grep -q "undefined .*$guard" output || fail "$(<output)"
}

test_a_start_does_not_link_with_another_library() {
  make_another_library
  local call
  for call in 'shmem_init_thread(0, 0)' 'start_pes(0)' 'shmem_init()'; do
    printf '#include <shmem.h>\nint main(void) { %s; }\n' "$call" >start.c
    does_not_link gcc
  done
  with_each_compiler does_not_link
}

test_a_program_that_only_names_the_calls_needs_no_library() {
  cat >loader.c <<'PROGRAM'
#include <dlfcn.h>
#include <shmem.h>
__typeof__(&start_pes) start;
int main(void) { return (__typeof__(shmem_init) *)dlsym(0, "shmem_init") != 0; }
PROGRAM
  with_each_compiler links_alone
}

links_alone() { succeeds "$@" "$include" -Wall -Wextra -Werror loader.c -ldl; }

is_profiled() {
  succeeds "$@" "$include" -O2 -flto -Wall -Wextra -Werror start.c profiler.c -L. -lguard
  LD_LIBRARY_PATH=. expect_status 7 ./a.out
}

test_a_profiler_may_define_the_calls() {
  echo "void $guard(void) {}" >guard.c
  succeeds cc -shared -fPIC guard.c -o libguard.so
  printf '#include <shmem.h>\nint main(void) { shmem_init(); return shmem_init_thread(4, 0); }\n' >start.c
  cat >profiler.c <<'PROGRAM'
#include <shmem.h>
static int calls;
void start_pes(int npes) { calls += npes; }
void shmem_init(void) { start_pes(3); }
int shmem_init_thread(int requested, int *provided) { return provided ? 0 : calls + requested; }
PROGRAM
  with_each_compiler is_profiled
}

test_a_program_whose_calls_go_to_another_library_does_not_start() {
  [[ -e $build_dir/.libs/libtransom.so ]] || return 0
  make_another_library
  succeeds oshcc "$source_dir/tests/tools/hello.c" -L. -lother -Wl,-rpath,"$PWD"
  expect_status 1 oshrun -n 2 ./a.out
  expect_lines 1 "^transom: .* its calls go to $PWD/libother.so; link it without"
}

test_the_wrapper_links_no_other_liboshmem() {
  make_another_library
  mv libother.so liboshmem.so
  succeeds oshcc "$source_dir/tests/tools/hello.c" -L. -loshmem
  succeeds ./a.out
  expect_status 1 oshcc "$source_dir/tests/tools/hello.c" ./liboshmem.so
  expect_lines 1 "liboshmem.so is not Transom's library"
}

test_the_wrapper_takes_other_files_of_that_name() {
  cp "$source_dir/tests/tools/hello.c" libsma.solver.c
  succeeds oshcc -fPIC -c ./libsma.solver.c -o ./liboshmem.o
  succeeds oshcc -shared ./liboshmem.o -o ./libsma.so
  [[ -s libsma.so ]] || fail "it has made no library"
}

test_the_wrapper_links_inputs_that_are_all_options() {
  succeeds oshcc -c "$source_dir/tests/tools/hello.c"
  succeeds ar rc libapp.a hello.o
  succeeds oshcc -o app -L. -lapp
  succeeds ./app
}

test_a_start_that_fails_names_the_programs_line() {
  local compiler
  printf '#include <shmem.h>\nint main(void) {\n  shmem_init();\n  shmem_finalize();\n}\n' >start.c
  for compiler in gcc clang; do
    SHMEM_CC=$compiler succeeds oshcc -gdwarf-4 start.c
    SHMEM_SYMMETRIC_SIZE=abc expect_status 1 ./a.out
    expect_lines 1 'called at start.c:3 in main'
  done
}

run_tests Pairing
