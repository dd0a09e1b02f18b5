# What the scripts of this folder share.
# shellcheck shell=bash

# A real driver may be found only through the search path, which the harness drops.
driver_path=${LD_LIBRARY_PATH:-}
# shellcheck source=tests/tools/harness.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tools/harness.sh"
[[ -z $driver_path ]] || export LD_LIBRARY_PATH=$driver_path
unset "${!TRANSOM_@}" "${!SHMEM_@}" "${!SMA_@}"
export TRANSOM_STATS=1 TRANSOM_TRANSPORTS=shm TRANSOM_TCP_INTERFACES=lo

programs=$build_dir/tests/cuda
scenario=$programs/scenario
launch=("$build_dir/tests/support/launch" -t 240)

# Prints the search path with a directory before the rest.
path_with() { echo "$1${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"; }

use_double() {
  LD_LIBRARY_PATH=$(path_with "$programs/double")
  export LD_LIBRARY_PATH
}

# passes PES SCENARIO [ARGUMENT]
passes() { succeeds "${launch[@]}" -n "$1" "$scenario" "${@:2}"; }

# ends PATTERN SCENARIO [ARGUMENT]: the library ends a job of two PEs, and says why once.
ends() {
  expect_status 1 "${launch[@]}" -n 2 "$scenario" "${@:2}"
  expect_lines 1 "^transom: .*$1"
}

# some PERCENT COMMAND...: runs at most that share of a scenario's cases.
some() {
  local most=${API_TEST_PERCENT:-100}
  API_TEST_PERCENT=$(($1 < most ? $1 : most)) "${@:2}"
}

on_each_transport() {
  local transport
  for transport in shm tcp; do TRANSOM_TRANSPORTS=$transport "$@"; done
}
