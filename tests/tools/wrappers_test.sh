#!/usr/bin/env bash
# oshcc, oshc++, oshrun and transom-info, from the build tree.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

hello=$source_dir/tests/tools/hello.c
with_mpi=$source_dir/tests/tools/with_mpi.c

test_compiles_and_links_in_separate_steps() {
  succeeds oshcc -Werror -c "$hello" -o 'a name with spaces.o'
  expect_lines 0 .
  succeeds oshcc 'a name with spaces.o' -o hello
  succeeds oshrun -np 3 ./hello
  expect_lines 3 '^Transom.* [0-2]/3$'
}

test_builds_cxx_from_standard_input() {
  oshc++ -Werror -x c++ - -o hello <"$hello"
  succeeds oshrun -n 2 ./hello
  expect_lines 2 '^Transom.* [01]/2$'
}

test_builds_a_shared_library() {
  succeeds oshcc -shared -fPIC -Dmain=hello "$hello" -o libhello.so
  echo 'int hello(void); int main(void) { return hello(); }' >main.c
  succeeds oshcc main.c "$PWD/libhello.so" -o hello
  succeeds oshrun -n 2 ./hello
  expect_lines 2 '^Transom'
}

test_steps_before_linking_get_no_libraries() {
  for step in -c -E -S -M -MM -fsyntax-only; do
    succeeds oshcc -show "$step" "$hello"
    expect_lines 0 -ltransom
  done
  succeeds oshcc -E "$hello"
  expect_lines 1 'printf.*"Transom'
}

test_questions_reach_the_compiler() {
  succeeds oshcc -v
  succeeds oshc++ -dumpversion
  expect_lines 1 '^[0-9]'
}

test_a_failed_compilation_fails() {
  echo 'not C' >bad.c
  expect_status 1 oshcc bad.c
}

test_what_show_prints_can_be_run() {
  for option in -show --showme; do
    succeeds oshcc "$option" "$hello" -o 'two words' '-DUNUSED="a b"'
    [[ ! -e 'two words' ]] || fail "$option ran the compiler"
  done
  succeeds bash -c "$(<output)"
  succeeds './two words'
  expect_lines 1 '^Transom.* 0/1$'
}

test_showme_gives_the_flags_of_each_step() {
  succeeds oshcc --showme:compile
  expect_lines 1 '^-I'
  expect_lines 0 -ltransom
  succeeds oshcc --showme:link
  expect_lines 1 '-ltransom .*-lmpi'
  expect_status 2 oshcc --showme:nothing
}

test_the_compiler_can_be_chosen() {
  succeeds env SHMEM_CC='one -x' SHMEM_CXX=two oshcc -show
  expect_lines 1 '^one -x -I'
  succeeds env SHMEM_CC=one SHMEM_CXX=two oshc++ -show
  expect_lines 1 '^two -I'
}

test_every_name_that_open_mpi_uses_is_ours() {
  for tool in {osh,shmem}{c++,cxx,CC}; do
    succeeds env SHMEM_CXX=two "$tool" -show "$hello"
    expect_lines 1 '^two -I.* -ltransom'
  done
  succeeds env SHMEM_CC=one shmemcc -show "$hello"
  expect_lines 1 '^one -I.* -ltransom'
  for tool in oshfort shmemfort; do
    SHMEM_FC=three "$tool" -show hello.f90 >output 2>&1 || true
    expect_lines 1 "^three -I.* -ltransom|^$tool: this Transom was built without Fortran: ."
  done
  succeeds shmemrun --version
  expect_lines 1 '^Transom '
}

test_the_chosen_compiler_may_be_the_wrapper() {
  succeeds timeout 60 env SHMEM_CC=oshcc oshcc "$hello" -o hello
  succeeds timeout 60 env SHMEM_CXX='env oshc++' oshc++ -x c++ -c "$hello"
  succeeds oshrun -n 2 ./hello
  expect_lines 2 '^Transom'
}

test_transom_precedes_mpi_even_if_the_user_names_mpi() {
  succeeds oshcc "$with_mpi" "$(oshcc --showme:link | grep -Eo -- '-lmpi(ch)?\b')" -o program
  readelf -d program | grep NEEDED | tr -d '\n' >output
  expect_lines 1 'libtransom.*libmpi'
  succeeds oshrun -n 2 ./program
}

test_builds_mpi_programs_as_cxx() {
  succeeds oshc++ -Wall -Wextra -Werror -x c++ "$with_mpi" -o program
  succeeds oshrun -n 2 ./program
}

test_oshrun_returns_the_status_and_keeps_arguments_whole() {
  expect_status 7 oshrun -n 1 sh -c 'exit 7'
  succeeds oshrun -n 1 printf '<%s>\n' 'a b' -n
  expect_lines 2 '^<(a b|-n)>$'
}

test_help_succeeds() {
  for tool in oshcc oshc++ oshrun transom-info; do
    succeeds "$tool" --help
    expect_lines 1 '^usage: '
  done
  expect_status 2 oshrun
}

test_info_shows_every_section() {
  succeeds transom-info
  expect_lines 5 '^(build|topology|devices|interfaces|settings)$'
  expect_lines 1 '^  MPI +(Open MPI|MPICH)'
  succeeds env TRANSOM_QUEUE_DEPTH=77 transom-info settings
  expect_lines 1 'TRANSOM_QUEUE_DEPTH.*77'
  expect_lines 0 '^build$'
}

test_info_refuses_bad_input() {
  expect_status 2 transom-info nonsense
  expect_lines 1 nonsense
  expect_status 2 transom-info --check build
  expect_status 1 env TRANSOM_VERBS_DEVICES=none0 transom-info --check
  expect_lines 1 ': RDMA cannot be used'
  expect_status 1 env TRANSOM_RAILS=many transom-info --check
  expect_lines 1 'TRANSOM_RAILS.*many'
  expect_status 1 env TRANSOM_RAILS=many transom-info
  expect_lines 1 'TRANSOM_RAILS.*many'
}

run_tests Wrappers
