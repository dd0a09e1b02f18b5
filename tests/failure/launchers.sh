#!/usr/bin/env bash
# Failures under the MPI's own launcher, between two hosts.
# shellcheck source=tests/failure/support.sh
source "$(dirname "$0")/support.sh"
export TRANSOM_TRANSPORTS=shm,tcp
scenario=${scenario}_mpi
mpirun=(timeout 120 oshrun -host 'h1:2,h2:2')

# What docs/faults.md gives to leave the survivors running.
if [[ $(oshrun --version) == *MPICH* ]]; then
  sparing=("${mpirun[@]}" -disable-auto-cleanup)
elif [[ $(oshrun -n 1 --version) == *') 5.'* ]]; then
  sparing=("${mpirun[@]}" --runtime-options error-nonzero-status=false)
else
  sparing=("${mpirun[@]}" --mca orte_allowed_exit_without_sync 1 --mca orte_abort_on_non_zero_status 0)
fi
shield=(sh -c 'trap "" USR1; "$@"; exit' sh)

test_a_death_ends_the_job() {
  start_job 4 "${mpirun[@]}" -n 4 "$scenario" stay barrier 3
  signal KILL 3
  fails_within 5
  nothing_is_left
  # The launcher may be quicker than the other PEs.
  grep -Eq "lost PE 3 on h2|rank 3 .* on node h2|PID $(processes 3) RUNNING AT h2" output ||
    give_up "nobody names the victim"
}

test_a_launcher_that_waits_lets_the_cause_out() {
  start_job 4 "${sparing[@]}" -n 4 "${shield[@]}" "$scenario" stay barrier 3
  signal KILL 3
  finish
  within 5
  nothing_is_left
  says_once '.*lost PE 3 on h2: .'
}

test_the_launcher_returns_after_a_cut() {
  TRANSOM_PEER_TIMEOUT=2 start_job 4 "${mpirun[@]}" -n 4 "$scenario" stay get 3
  mark_time
  ip link set port2 down
  fails_within 30
  grep -Eq '^transom: .*PE [23] on h2' output || give_up "nobody names the host"
}

# outlives_no_launcher PES OPTION...
outlives_no_launcher() {
  start_job "$1" oshrun "${@:2}" -n "$1" "$scenario" stay wait 0
  mark_time
  kill -KILL "$job"
  finish
  nothing_is_left
}

test_a_killed_launcher_leaves_no_pe() { outlives_no_launcher 4 -host h1:2,h2:2; }
test_a_killed_launcher_leaves_no_single_pe() { outlives_no_launcher 1; }

test_the_key_value_store_outlives_a_pe() {
  succeeds oshcc -std=c11 -Wall -Wextra -pedantic -Werror "$source_dir/examples/key_value.c" -o example
  start_job 0 "${sparing[@]}" -n 4 "${shield[@]}" ./example
  finish
  expect_lines 3 '^PE [012] read 64 keys, 0 wrong, with 1 PE lost'
}

run_tests Launchers "$lab/test-hosts" 2
