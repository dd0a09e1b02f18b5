# Runs each function named test_* in a scratch directory, and reports as GoogleTest does. A test
# fails at its first failing command. Start the scripts from the top of a build tree.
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

run_tests() {
  local test name failed=0
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  for test in $(compgen -A function test_); do
    name=$1.${test#test_}
    echo "[ RUN      ] $name"
    mkdir "$scratch/$test"
    # Under `if` the shell would ignore set -e.
    (set -euo pipefail; cd "$scratch/$test"; "$test")
    case $? in
      0) echo "[       OK ] $name" ;;
      *) echo "[  FAILED  ] $name"; failed=1 ;;
    esac
  done
  return $failed
}
