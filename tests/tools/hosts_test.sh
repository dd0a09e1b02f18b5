#!/usr/bin/env bash
# oshrun across hosts. Run it under `contrib/lab/test-hosts 2`.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

test_settings_reach_every_program_on_every_host() {
  # shellcheck disable=SC2016  # the PE's shell expands it
  local report=(sh -c 'echo "$(hostname) $SHMEM_DEBUG|$SMA_INFO|$TRANSOM_TRANSPORTS"')
  succeeds env SHMEM_DEBUG=1 SMA_INFO=yes 'TRANSOM_TRANSPORTS=shm, tcp' \
    oshrun -host h1 -n 1 "${report[@]}" : -host h2 -n 1 "${report[@]}"
  expect_lines 2 '^h[12] 1\|yes\|shm, tcp$'
}

run_tests Hosts
