# Runs each function named test_* in a scratch directory, and reports as GoogleTest does. A test
# fails at its first failing command. Start the scripts from the top of a build tree. GTEST_FILTER
# chooses tests, as it does for the compiled suites.
# shellcheck shell=bash disable=SC2034

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_dir=$PWD
PATH=$build_dir/bin:$PATH
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export PRTE_MCA_rmaps_default_mapping_policy=slot:oversubscribe # Open MPI 5's name for that
unset LD_LIBRARY_PATH

fail() {
  echo "$*" >&2
  exit 1
}

# expect_status STATUS COMMAND...: leaves what it printed in ./output.
expect_status() {
  local status=0
  timeout 300 "${@:2}" >output 2>&1 </dev/null || status=$?
  ((status == $1)) || fail "$(<output)"$'\n'"status $status, not $1, from: ${*:2}"
}

succeeds() { expect_status 0 "$@"; }

# For a job: the status of one that fails is the launcher's to choose.
fails() {
  local status=0
  timeout 300 "$@" >output 2>&1 </dev/null || status=$?
  ((status != 0 && status != 124)) || fail "$(<output)"$'\n'"status $status from: $*"
}

# expect_lines COUNT PATTERN: in ./output.
expect_lines() {
  local found
  found=$(grep -Ec -- "$2" output) || true
  ((found == $1)) || fail "$(<output)"$'\n'"$found lines, not $1, match: $2"
}

# matches NAME PATTERNS: which colons part.
matches() {
  local pattern patterns
  IFS=: read -ra patterns <<<"$2"
  # shellcheck disable=SC2053 # it is a pattern
  for pattern in "${patterns[@]}"; do [[ $1 != $pattern ]] || return 0; done
  return 1
}

is_chosen() {
  local filter=${GTEST_FILTER:-}-
  local wanted=${filter%%-*} unwanted=${filter#*-}
  matches "$1" "${wanted:-*}" && ! matches "$1" "${unwanted%-}"
}

# run_test NAME FUNCTION [PLACE...]: leaves its report in $scratch.
run_test() {
  local started=$SECONDS status
  {
    echo "[ RUN      ] $1"
    mkdir "$scratch/$2"
    # Under `if` the shell would ignore set -e.
    if (($# > 2)); then
      "${@:3}" "IN_PLACE=$2 $(printf %q "$0")"
    else
      (set -euo pipefail; cd "$scratch/$2"; "$2")
    fi
    status=$?
    ((status == 0)) || echo "To run it alone: GTEST_FILTER=$1 $0"
    echo "$( ((status == 0)) && echo '[       OK ]' || echo '[  FAILED  ]') $1 ($((SECONDS - started)) s)"
  } >"$scratch/$2.report" 2>&1
}

# run_tests SUITE [PLACE...]: PLACE is a command that takes a shell line, and gives each test a
# network of its own. Several then run at once, since they mostly wait. Functions named heavy_* run
# last and alone.
run_tests() {
  local test waiting=()
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  if [[ -n ${IN_PLACE:-} ]]; then
    (set -euo pipefail; cd "$scratch"; "$IN_PLACE")
    return
  fi
  for test in $(compgen -A function test_) $(compgen -A function heavy_); do
    is_chosen "$1.${test#*_}" || continue
    if (($# > 1)) && [[ $test == test_* ]]; then
      while (($(jobs -pr | wc -l) >= 8)); do wait -n; done
      run_test "$1.${test#*_}" "$test" "${@:2}" &
      waiting+=("$scratch/$test.report")
    else
      wait
      run_test "$1.${test#*_}" "$test" "${@:2}"
      cat "$scratch/$test.report"
    fi
  done
  wait
  cat /dev/null "${waiting[@]}"
  ! grep -qs '^\[  FAILED' "$scratch"/*.report
}
