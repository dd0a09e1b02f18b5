#!/usr/bin/env bash
# oshrun and transom-info --check across hosts. Run it under `contrib/lab/test-hosts 3`.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

test_settings_reach_every_program_on_every_host() {
  # shellcheck disable=SC2016  # the PE's shell expands it
  local report=(sh -c 'echo "$(hostname) $SHMEM_DEBUG|$SMA_INFO|$TRANSOM_TRANSPORTS"')
  # Open MPI 5 would put both on the first host if it may oversubscribe.
  succeeds env -u PRTE_MCA_rmaps_default_mapping_policy SHMEM_DEBUG=1 SMA_INFO=yes \
    'TRANSOM_TRANSPORTS=shm, tcp' OMPI_MCA_rmaps_base_no_schedule_local=1 \
    oshrun -host h1,h2 -n 1 "${report[@]}" : -n 1 "${report[@]}"
  expect_lines 2 '^h[12] 1\|yes\|shm, tcp$'
  expect_lines 1 '^h2'
}

# The matrix relies on this for its placements.
test_a_machine_file_places_pes_line_by_line() {
  printf '%s\n' h1 h2 h1 h1 h2 >hosts
  # shellcheck disable=SC2016  # the PE's shell expands it
  succeeds env OMPI_MCA_rmaps=seq PRTE_MCA_rmaps_default_mapping_policy=seq oshrun -machinefile hosts -n 5 \
    sh -c 'echo "$OMPI_COMM_WORLD_RANK$PMI_RANK $(hostname)"'
  expect_lines 5 '^([023] h1|[14] h2)$'
}

test_a_failure_after_finalize_ends_the_job_on_every_host() {
  cat >late.c <<'PROGRAM'
#include <shmem.h>
#include <stdio.h>
int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  shmem_finalize();
  if (me == 0) puts("the answer is wrong");
  return me == 0 ? 3 : 0;
}
PROGRAM
  succeeds oshcc late.c -o late
  expect_status 3 timeout 30 oshrun -host h1,h2 -n 2 ./late
  expect_lines 1 '^the answer is wrong'
}

check=(env TRANSOM_PEER_TIMEOUT=2 oshrun -host 'h1:2,h2:1,h3:1' -n 4 transom-info --check)
timed='tcp +[0-9.]+ us +[1-9][0-9]* MB/s$'

test_the_check_times_every_pair_of_hosts() {
  succeeds "${check[@]}"
  expect_lines 3 '^  h[123]$'
  expect_lines 3 "^  (h1 +h2|h1 +h3|h2 +h3) +$timed"
  expect_lines 1 '^no problem found$'
}

# blocks FROM TO: a firewall that stops calls one way. MPI gets through all the while.
blocks() {
  local rule=(to "198.51.100.$2" ipproto tcp dport 50000-50001 blackhole)
  ip -n "h$1" rule add "${rule[@]}"
  TRANSOM_TCP_PORTS=50000-50001 fails "${check[@]}"
  ip -n "h$1" rule delete "${rule[@]}"
  expect_lines 2 "^  h1 +h[23] +$timed"
  expect_lines 1 '^  h2 +h3 +tcp +failed$'
  expect_lines 1 '^  h2 and h3: .*firewalls'
  expect_lines 1 "on h$1 cannot call PE . on h$2: "
}

test_the_check_names_a_pair_that_a_firewall_parts() {
  blocks 2 3
  blocks 3 2
}

# Packets that are to be cut into segments later would pass any MTU.
test_the_check_names_a_link_that_drops_large_packets() {
  for host in h1 h2 h3; do ip -n $host link set eth0 gso_max_segs 1; done
  ip link set port3 mtu 2000
  trap 'ip link set port3 mtu 9000; for host in h1 h2 h3; do ip -n $host link set eth0 gso_max_segs 65535; done' EXIT
  fails "${check[@]}"
  expect_lines 1 "^  h1 +h2 +$timed"
  expect_lines 2 '^  h[12] and h3: small transfers work.*same MTU$'
}

run_tests Hosts
