#!/usr/bin/env bash
# The headers and the library's symbols. Start it from the top of a build tree.
# shellcheck disable=SC2317 # run_tests calls the tests
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/../tools/harness.sh"

generate=$source_dir/contrib/api/generate.py
strict=(-Wall -Wextra -pedantic -Werror -Wundef -Wshadow -fsyntax-only "-I$source_dir/include")

# exported KIND: the library's symbols of that kind, as nm marks them.
exported() {
  nm -D --defined-only --without-symbol-versions "$build_dir/.libs/libtransom.so" |
    awk -v kind="$1" '$2 ~ kind && $3 !~ /^(P?MPI_|TRANSOM_0$|transom_(shmem_h_needs_libtransom|is_exiting)$|(_|quick_)[eE]xit$|f?exec[lv])/ { print $3 }' | sort
}

# compiles FILE: in every language, with each compiler that is installed.
compiles() {
  local compiler standard
  for compiler in $(command -v cc clang); do
    for standard in c99 c11 c17; do
      succeeds "$compiler" -x c "-std=$standard" -Wstrict-prototypes "${strict[@]}" "$1"
    done
    for standard in c++11 c++20; do
      succeeds "$compiler" -x c++ "-std=$standard" -Wold-style-cast "${strict[@]}" "$1"
    done
  done
}

test_GeneratedFilesAreCurrent() { succeeds python3 "$generate" --check; }

test_TheLibraryExportsTheTableAndItsProfilingTwins() {
  python3 "$generate" --names | sort >names
  (($(grep -vc '^shmemx_' names) == 1788)) || fail "OpenSHMEM 1.6 has 1788 functions"
  sed -En 's/^TRANSOM_API [^(]*\b(shmemx_\w+)\(.*/\1/p' "$source_dir/include/shmemx_mpi.h" >>names
  sort -o names names
  diff names <(exported W)
  diff <(sed 's/^/p/' names | sort) <(exported '[^W]')
}

test_EachHeaderCompilesAlone() {
  local header
  for header in {,mpp/}{shmem,shmemx,pshmem}.h; do
    printf '#include <%s>\nint I = SHMEM_MAJOR_VERSION;\n' "$header" >alone.c
    compiles alone.c
  done
}

test_ConstantsWorkWhereProgramsPutThem() {
  cat >constants.c <<'PROGRAM'
#ifdef __cplusplus
extern "C" {
#endif
#include <shmem.h>
#ifdef __cplusplus
}
#endif
#if SHMEM_MAJOR_VERSION != 1 || _SHMEM_MINOR_VERSION != 6 || SHMEM_SYNC_VALUE != 0 || \
    SHMEM_THREAD_SINGLE != 0 || SHMEM_THREAD_MULTIPLE != 3 || SHMEM_BCAST_SYNC_SIZE > SHMEM_SYNC_SIZE
#error
#endif
long work[_SHMEM_REDUCE_SYNC_SIZE + SHMEM_ALLTOALLS_SYNC_SIZE + SHMEM_REDUCE_MIN_WRKDATA_SIZE];
shmem_ctx_t contexts[] = {SHMEM_CTX_DEFAULT, SHMEM_CTX_INVALID};
shmem_team_t teams[] = {SHMEM_TEAM_WORLD, SHMEM_TEAM_SHARED, SHMEM_TEAM_INVALID};
int leave(uint64_t *word) {
  shmem_long_finc(work, _my_pe());
  shmem_sync(0, 0, 1, work);
  shmem_signal_add(word, 1, 0);
#if defined(__cplusplus) || __STDC_VERSION__ >= 201112L
  shmem_sync(teams[0]);
  shmem_signal_add(contexts[0], word, 1, 0);
  shmem_signal_set(contexts[0], word, 1, 0);
#endif
  shmem_global_exit(0);
}
PROGRAM
  compiles constants.c
}

test_NonblockingCollectivesHaveGenericNames() {
  cat >nonblocking.c <<'PROGRAM'
#include <shmemx.h>
shmemx_req_h request = SHMEMX_REQ_INVALID;
int start(shmem_team_t team, double *dest, const double *source) {
#if defined(__cplusplus) || __STDC_VERSION__ >= 201112L
  shmemx_broadcast_nb(team, dest, source, 1, 0, &request);
  shmemx_alltoalls_nb(team, dest, source, 2, 2, 1, &request);
  shmemx_max_reduce_nb(team, dest, source, 1, &request);
  shmemx_sum_exscan_nb(team, dest, source, 1, &request);
#endif
  return shmemx_collectmem_nb(team, dest, source, 1, &request) + shmemx_sync_nb(team, &request);
}
PROGRAM
  compiles nonblocking.c
}

test_AGenericCallOnAnotherTypeDoesNotCompile() {
  local call
  for call in 'shmem_atomic_add(&word, 1, 0)' 'shmem_atomic_add(SHMEM_CTX_DEFAULT, &word, 1, 0)'; do
    printf '#include <shmem.h>\nTYPE word;\nvoid add(void) { %s; }\n' "$call" >generic.c
    succeeds cc -std=c11 -DTYPE=int "${strict[@]}" generic.c
    expect_status 1 cc -std=c11 -DTYPE=float "${strict[@]}" generic.c
  done
}

run_tests Interface
