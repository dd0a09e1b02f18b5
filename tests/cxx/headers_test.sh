#!/usr/bin/env bash
# The C++ headers, as a program's author meets them. Start it from the top of a build tree.
# shellcheck disable=SC2317 # run_tests calls the tests
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/../tools/harness.sh"

here=$source_dir/tests/cxx
strict=(-Wall -Wextra -pedantic -Werror -Wundef -Wshadow -Wold-style-cast -Wconversion "-I$source_dir/include")
mapfile -t compilers < <(command -v c++ clang++)

test_TheSuiteOnThreePes() {
  local transport
  for transport in shm tcp; do
    TRANSOM_TRANSPORTS=$transport succeeds "$build_dir/tests/support/launch" -n 3 "$build_dir/tests/cxx/cxx_test"
  done
}

test_TheExample() {
  succeeds oshc++ -std=c++20 -fno-exceptions "${strict[@]}" "$source_dir/examples/particles.cpp" -o example
  TRANSOM_TRANSPORTS=tcp TRANSOM_CHECK=1 succeeds oshrun -n 3 ./example
  expect_lines 1 '^3000 of 3000 particles, 0 wrong$'
}

test_CallsPickTheFunctionThatFitsBest() {
  local compiler
  for compiler in "${compilers[@]}"; do
    succeeds "$compiler" -std=c++11 "${strict[@]}" -c "$here/overloads.cpp"
    succeeds nm -u overloads.o
    expect_lines 6 ' shmem_(ctx_long_(p|g|put)|long_(iget|broadcast)|complexd_prod_reduce)$'
    expect_lines 6 ' shmemx?_.*mem(_nbi?)?$'
  done
}

test_TheMachineCodeIsThatOfTheCCalls() {
  local compiler language
  for compiler in "${compilers[@]}"; do
    for language in IN_C IN_CXX; do
      succeeds "$compiler" -std=c++20 -O2 "-D$language" "${strict[@]}" -c "$here/cost.cpp"
      objdump -dr cost.o >$language
    done
    (($(grep -c 'shmemx\?_' IN_C) == 8)) || fail "$(<IN_C)"$'\n'"not 8 calls"
    diff IN_C IN_CXX
  done
}

test_AnUnfitTypeGetsASentence() {
  cat >unfit.cpp <<'PROGRAM'
#include <shmemx.hpp>
#include <string>
struct Cell { long words[3]; };
void unfit(std::string* text, void* bytes, Cell* cells, const Cell* fixed, int* numbers) {
  shmem_put(text, text, 1, 0);
  shmem_put(bytes, bytes, 1, 0);
  shmem_put(fixed, cells, 1, 0);
  shmem_get(cells, numbers, 1, 0);
  shmemx_alltoalls_nb(SHMEM_TEAM_WORLD, cells, cells, 2, 2, 1, nullptr);
  shmem_sum_reduce(SHMEM_TEAM_WORLD, cells, cells, 1);
  shmemx::put_nbi(std::span(cells, 1), std::vector<Cell>(1), 0);
  shmemx::vector<bool> bits;
  shmemx::vector<std::string> texts(1);
  shmemx::queue<Cell> queue(SHMEM_TEAM_WORLD, [] {});
}
PROGRAM
  local sentence
  expect_status 1 c++ -std=c++20 -fsyntax-only "-I$source_dir/include" unfit.cpp
  for sentence in 'not trivially copyable' 'no element size' 'dest is const' 'different element types' \
    '1, 2, 4, 8 or 16 bytes' 'no matching function.*shmem_sum_reduce' 'no matching function.*put_nbi' \
    'packs bits' 'has a destructor' 'handler takes'; do
    expect_lines 1 "error: .*$sentence"
  done
}

# ends NAME STATUS [MESSAGE]: the message names the line that is marked with NAME, if one is.
ends() {
  local line
  expect_status "$2" "$build_dir/tests/support/launch" -t 60 -n 2 ./endings "$1"
  line=$(sed -n "\,// $1\$,=" "$here/endings.cpp")
  [[ -z ${3:-} ]] || expect_lines 1 "^transom: PE [01]: $3${line:+.*called at endings.cpp:$line\b}"
}

test_Endings() {
  local libs
  read -ra libs < <(MAKEFLAGS='' make -s --no-print-directory -C "$build_dir" -o Makefile \
    --eval "print: ; @echo \$(internal_libs)" print)
  succeeds c++ -std=c++20 -g "${strict[@]}" -Wno-sign-conversion "$here/endings.cpp" -o endings -pthread \
    "$build_dir"/{.libs/libinternal.a,tests/support/libbootstrap.a} "${libs[@]}"
  ends finalized 0
  ends unfinalized 0
  ends restart 0
  ends kept 0
  ends thread 0
  ends throw 3
  ends exit 4
  ends exit_in_thread 5
  ends lengths 1 'shmemx::put: dest has 3 elements and source has 4; '
  ends fcollect 1 'shmemx::fcollect: dest has 4 elements, and 2 PEs give 4 each; pass a dest of 8'
  ends alltoall 1 'shmemx::alltoall: source has 3 elements, which 2 PEs cannot share'
  ends handler 1 'shmemx::queue: the handler threw an exception \(no room\)'
  ends abandoned 1 'shmemx::queue: items have come for a queue that an exception has destroyed'
  ends count 1 'shmem_putmem: .*18446744073709551615'
  ends broadcast 1 'shmem_broadcastmem: .*18446744073709551615'
  ends stride 1 'shmem_ibget8: source .* is not symmetric for all of'
  ends pe 1 'shmem_getmem: PE 2 is out of range'
  ends sizes 1 'shmem_align: the size differs between PEs'
}

run_tests Cxx
