#!/usr/bin/env bash
# Failures between hosts, over TCP. Each test gets a cluster of its own: hosts.sh [TEST]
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

test_a_short_outage_is_no_failure() {
  TRANSOM_PEER_TIMEOUT=20 start 3 outlast_a_stop
  silence 2
  signal USR1 '[0-2]'
  sleep 1
  mend 2
  finishes_well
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

run_side_by_side Hosts "${1:-}" "$lab/test-hosts" 3
