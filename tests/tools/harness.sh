# For the tests of what is installed. Runs each function named test_* in a scratch directory, and
# reports as GoogleTest does. A test fails at its first failing command. Start the scripts from the
# top of a build tree. GTEST_FILTER chooses tests, and GTEST_LIST_TESTS=1 only lists them.
# shellcheck shell=bash disable=SC2034

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_dir=$PWD
script_arguments=("$@")
command_limit=300 # seconds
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
  timeout "$command_limit" "${@:2}" >output 2>&1 </dev/null || status=$?
  ((status == $1)) || fail "$(<output)"$'\n'"status $status, not $1, from: ${*:2}"
}

succeeds() { expect_status 0 "$@"; }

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

advise() {
  local command="$source_dir/tests/run $1"
  ((${#script_arguments[@]} == 0)) || command="GTEST_FILTER=$1 $0 ${script_arguments[*]@Q}"
  echo "To run it alone: cd $build_dir && $command"
}

# run_tests SUITE
run_tests() {
  local test name started status failed=0
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  [[ -z ${GTEST_LIST_TESTS:-} ]] || echo "$1."
  for test in $(compgen -A function test_); do
    name=$1.${test#test_} started=$SECONDS
    is_chosen "$name" || continue
    [[ -z ${GTEST_LIST_TESTS:-} ]] || { echo "  ${test#test_}" && continue; }
    echo "[ RUN      ] $name"
    mkdir "$scratch/$test"
    # Under `if` the shell would ignore set -e.
    (set -euo pipefail; cd "$scratch/$test"; "$test") 2>&1
    status=$?
    if ((status == 0)); then
      echo "[       OK ] $name ($((SECONDS - started)) s)"
    else
      failed=1
      advise "$name"
      echo "[  FAILED  ] $name ($((SECONDS - started)) s)"
    fi
  done
  return $failed
}
