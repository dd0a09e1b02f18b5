#!/usr/bin/env bash
# oshrun across hosts. Run it under `contrib/lab/test-hosts 2`.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

test_settings_reach_every_program_on_every_host() {
  # shellcheck disable=SC2016  # the PE's shell expands it
  local report=(sh -c 'echo "$(hostname) $SHMEM_DEBUG|$SMA_INFO|$TRANSOM_TRANSPORTS"')
  succeeds env SHMEM_DEBUG=1 SMA_INFO=yes 'TRANSOM_TRANSPORTS=shm, tcp' \
    OMPI_MCA_rmaps_base_no_schedule_local=1 \
    oshrun -host h1,h2 -n 1 "${report[@]}" : -n 1 "${report[@]}"
  expect_lines 2 '^h[12] 1\|yes\|shm, tcp$'
  expect_lines 1 '^h2'
}

# The matrix relies on this for its placements.
test_a_machine_file_places_pes_line_by_line() {
  printf '%s\n' h1 h2 h1 h1 h2 >hosts
  # shellcheck disable=SC2016  # the PE's shell expands it
  succeeds env OMPI_MCA_rmaps=seq oshrun -machinefile hosts -n 5 \
    sh -c 'echo "$OMPI_COMM_WORLD_RANK$PMI_RANK $(hostname)"'
  expect_lines 5 '^([023] h1|[14] h2)$'
}

run_tests Hosts
