#!/usr/bin/env bash
# Failures between hosts, over TCP. Each test gets a cluster of its own.
# shellcheck source=tests/failure/support.sh
source "$(dirname "$0")/support.sh"
export TRANSOM_TRANSPORTS=shm,tcp
timeout=2
# shellcheck source=tests/failure/links.sh
source "$(dirname "$0")/links.sh"

test_a_death_on_another_host() {
  start 3 stay get 1
  signal KILL 1
  fails_within 5
  says_once '.*lost PE 1 on h2: .'
}

test_a_silent_host_while_all_wait() { is_silenced barrier; }
test_a_silent_host_while_all_compute() { is_silenced compute; }
test_a_silent_host_while_the_others_finalize() { is_silenced finalize; }

test_a_link_that_goes_down() {
  start 3 stay get 2
  mark_time
  ip link set port3 down
  fails_within $((timeout + 5))
  expect_lines 1 '^transom: PE [01]: .*lost PE 2 on h3: .'
}

# The PEs connect to PE 1, and fill their sockets, during the outage.
test_an_outage_of_most_of_the_timeout_is_no_failure() {
  TRANSOM_PEER_TIMEOUT=10 start 3 outlast_a_stop
  ip link set port2 down
  signal USR1 '[0-2]'
  sleep 8
  mend 2
  finishes_well
}

# By then TCP probes the stopped PE's full window only every few seconds.
fill_sockets_of_a_stopped_pe() {
  start 3 outlast_a_stop
  signal STOP 1
  signal USR1 '[0-2]'
  sleep 6
  silence 2
}

test_an_outage_is_no_failure_for_a_stopped_pe() {
  TRANSOM_PEER_TIMEOUT=6 fill_sockets_of_a_stopped_pe
  sleep 4
  mend 2
  sleep 4
  signal CONT 1
  finishes_well
}

test_a_silent_host_of_a_stopped_pe() {
  fill_sockets_of_a_stopped_pe
  await 1 '^transom: PE [02]: .*PE 1 on h2'
  within $((timeout + 6))
  signal KILL 1
}

test_a_pe_whose_own_link_is_down_fails_itself() {
  start 3 survive idle 2 2
  ip link set port3 down
  survived 2
  expect_lines 1 "^transom: PE 2: .*link"
}

# survives_silence HOW
survives_silence() {
  start 3 survive "$1" 2 2
  silence 3
  await 2 '^PE [01] survived'
  within $((timeout + 5))
  signal KILL 2
  survived 2
}

test_survival_of_a_silent_host() { survives_silence collective; }
test_a_deadline_comes_before_the_peer_timeout() { TRANSOM_PEER_TIMEOUT=100 survives_silence idle; }

heavy_campaign() {
  cd "$build_dir"
  "$lab/test-hosts" 24 "$(printf %q "$source_dir/tests/failure/campaign") --faults 40 shm tcp"
}

heavy_soak() { succeeds "${launch[@]}" -H h1,h1,h2 -n 3 "$scenario" soak 200000; }

run_tests Hosts "$lab/test-hosts" 3
