#!/usr/bin/env bash
# Deaths, hang reports, checks and survival on one host.
# shellcheck source=tests/failure/support.sh
source "$(dirname "$0")/support.sh"

# is_missed SIGNAL CALL ACTIVITY VICTIM [EXIT]
is_missed() {
  start 4 stay "${@:3}"
  sleep 0.3 # for the others to enter their call
  signal "$1" "$4"
  fails_within 5
  says_once "$2: lost PE $4 on localhost: ."
}

test_a_death_during_a_barrier() { over shm,tcp is_missed KILL shmem_barrier_all barrier 3; }
test_a_death_during_a_wait() { over shm,tcp is_missed KILL 'shmem_\w*wait_until' wait 1; }
test_a_death_while_the_others_compute() { over shm,tcp is_missed KILL 'while computing' compute 2; }
test_a_death_during_puts() { over tcp is_missed KILL '(shmem_putmem|while computing)' put 1; }
test_the_death_of_a_locks_holder() { over shm,tcp is_missed KILL shmem_set_lock lock 2; }
test_a_death_while_the_others_finalize() { over shm,tcp is_missed KILL shmem_finalize finalize 1; }
test_the_death_of_pe_0() { over shm,tcp is_missed KILL shmem_barrier_all barrier 0; }
test_a_crash() { is_missed SEGV shmem_barrier_all barrier 1; }

test_a_death_while_pe_0_is_stopped() {
  start 5 stay wait 3
  signal STOP 0
  signal KILL 3
  await 3 '^launch: PE [124] exited with status 1'
  within 5
  signal CONT 0
  fails_within 5
  says_once '.*lost PE 3 on localhost'
}

test_an_exit_without_finalizing() {
  is_missed USR1 shmem_barrier_all barrier 1 3
  is_missed USR1 shmem_barrier_all barrier 1 _exit
  start 4 stay barrier 1 0
  signal USR1 1
  fails_within 5
  says_once '.*PE 1 calls shmem_finalize \(at exit\)'
}

heavy_64_pes_give_the_cause_once() {
  start 64 stay barrier 37
  signal KILL 37
  fails_within 5
  says_once '.*lost PE 37 on localhost'
  expect_lines 63 '^launch: PE [0-9]+ exited with status 1$'
}

dies_early_or_late() {
  local delay
  for delay in "${@:2}"; do
    mark_time
    if [[ $1 == starting ]]; then
      start_job 0 "${launch[@]}" -n 2 "$scenario" die_starting 0 : "$scenario" die_starting "$delay"
    else
      start_job 0 "${launch[@]}" -n 3 "$scenario" die_finalizing "$delay"
    fi
    finish
    within 8 # with the start of the job
    expect_lines 1 '^launch: PE . died of signal 14'
    (($(messages | wc -l) <= 1)) || give_up "more than one message"
  done
}

test_a_death_during_init() { over shm,tcp dies_early_or_late starting 1 3000 10000 20000 40000 80000; }
test_a_death_during_finalize() { over shm,tcp dies_early_or_late finalizing 1 100 300 1000 3000; }

# outlives_no_launcher [WRAPPER]...
outlives_no_launcher() {
  mount -t tmpfs tmpfs /dev/shm
  mkdir files
  TMPDIR=$PWD/files start_job 4 "${launch[@]}" -n 4 "$@" "$scenario" stay orphaned 1
  mark_time
  kill -KILL "$job"
  finish
  nothing_is_left
  says_once '.*launcher'
  [[ -z $(find /dev/shm files -mindepth 1) ]] || give_up "files are left"
}

test_a_killed_launcher_leaves_nothing() { outlives_no_launcher; }

test_a_killed_launcher_is_seen_past_a_shell() {
  outlives_no_launcher setpriv --pdeathsig clear sh -c '"$@"; exit' sh
}

test_a_stopped_pe_is_not_dead() {
  TRANSOM_TRANSPORTS=tcp TRANSOM_PEER_TIMEOUT=2 start 3 outlast_a_stop
  signal STOP 1
  signal USR1 '[0-2]'
  sleep 6
  signal CONT 1
  finishes_well
}

# reports KIND PATTERN
reports() {
  TRANSOM_HANG_REPORT=0.3 start 4 late "$1"
  await 1 "^transom: PE 0: $2"
  sleep 0.7
  expect_lines 1 "^transom: PE 0: $2"
  signal USR1 '[0-3]'
  finishes_well
}

waited='has waited 0.3 s for'
test_report_of_a_barrier() { over shm,tcp reports barrier "shmem_barrier_all $waited .*SHMEM_TEAM_WORLD.*PEs 1, 3\b"; }
test_report_of_a_team() { over shm,tcp reports team "shmem_long_sum_reduce $waited the team of PEs 0, 2: PE 2 has not"; }
test_report_of_a_large_reduction() { over shm,tcp reports large "shmem_long_sum_reduce $waited .*: PE 3 has not"; }
test_report_of_an_active_set() { over shm,tcp reports set "shmem_barrier $waited .*: PE 1 has not"; }
test_report_of_a_variable() { reports global "shmem_\w*wait_until $waited .*awaited_flag.*77.*5"; }
test_report_of_a_heap_block() { reports heap "shmem_\w*wait_until $waited .*heap.*77.*6"; }
test_report_of_a_lock() { over shm,tcp reports lock "shmem_set_lock $waited .*contested_lock.*PE 2\b"; }

test_report_of_a_loop_of_tests() { reports test "shmem_long_test $waited .*awaited_flag.*77.*5"; }
test_report_of_a_loop_of_fetches() { over shm,tcp reports fetch "shmem_long_atomic_fetch $waited .*awaited_flag.* PE 1 .*5"; }

test_report_of_a_start() {
  TRANSOM_HANG_REPORT=500ms succeeds "${launch[@]}" -n 3 "$scenario" late : "$scenario" late init
  expect_lines 1 '^transom: PE 0: shmem_init has waited 0.5 s for the other PEs'
}

heavy_a_large_job_reports_in_a_few_lines() {
  TRANSOM_HANG_REPORT=3 start 32 late crowd
  await 1 'further PEs that wait in it do not report'
  sleep 1
  signal USR1 1
  finishes_well
  expect_lines 5 '^transom: PE [0-9]+: shmem_sync_all has waited'
  expect_lines 4 'PE 1 has not arrived'
}

test_reports_of_a_stopped_pe() {
  export TRANSOM_TRANSPORTS=tcp
  TRANSOM_HANG_REPORT=0.3 start 4 late transfer
  signal STOP 2
  signal USR1 0
  await 1 "^transom: PE 0: shmem_long_g $waited .*PE 2\b"
  signal CONT 2
  finishes_well
  TRANSOM_HANG_REPORT=1 start 4 late barrier
  signal STOP 3
  await 1 "^transom: PE 0: shmem_barrier_all has waited .*PE 3 .*answer"
  signal CONT 3
  signal USR1 '[0-3]'
  finishes_well
}

test_no_report_of_a_short_wait() {
  start 4 late barrier
  sleep 1
  signal USR1 '[0-3]'
  finishes_well
  [[ -z $(messages) ]] || give_up "the job had something to say"
}

# caught MISTAKE PATTERN
caught() {
  expect_status 1 "${launch[@]}" -f kill -t 30 -n 3 "$scenario" mistake "$1"
  says_once ".*$2"
}

test_checks_pass_a_correct_program() {
  TRANSOM_CHECK=1 over shm,tcp succeeds "${launch[@]}" -n 3 "$scenario" mistake none
}

test_collectives_that_differ() {
  over shm,tcp caught routine 'PE 1 calls shmem_long_fcollect'
  expect_lines 1 'PE [02] calls shmem_long_sum_reduce'
  caught operation shmem_long_max_reduce
  caught type shmem_double_sum_reduce
  caught nothing 'PE 1 calls shmem_long_broadcast'
  caught size 'PE 1 calls shmem_long_broadcast with a count of 3'
  caught root 'PE 1 calls shmem_long_broadcast .*root 2'
  over shm,tcp caught large 'a count of 131072'
  caught malloc 'PE 1 calls shmem_malloc'
  over shm,tcp caught finalize 'PE 1 calls shmem_finalize'
  caught stride 'shmem_long_alltoalls.*stride'
  over shm,tcp caught team_size 'the team of PEs 0-2.*shmem_long_fcollect with a count of 1'
  caught shared_size 'SHMEM_TEAM_SHARED.*a count of 1'
  over shm,tcp caught set_root 'the active set of PEs 0-2.*root 1'
}

test_deadlocks() {
  local mistake
  for mistake in team ring no_threads finalize_team finalize_set; do over shm,tcp caught $mistake deadlock; done
}

test_long_waits_that_are_no_deadlock() {
  over shm,tcp succeeds "${launch[@]}" -n 3 "$scenario" mistake chain
  over shm,tcp succeeds "${launch[@]}" -n 3 "$scenario" mistake threads
}

test_checks_of_collectives() {
  export TRANSOM_CHECK=1
  caught nothing 'PE 1 calls shmem_long_sum_reduce with a count of 0'
  caught psync 'pSync.*SHMEM_SYNC_VALUE'
}

test_checks_of_transfers() {
  export TRANSOM_CHECK=1
  over shm,tcp caught put_past 'shmem_long_put: .*past'
  caught get_past 'shmem_long_get: .*past'
  caught stride_past 'shmem_long_iput: .*past'
  caught atomic_past 'shmem_long_atomic_inc: '
  caught reduce_past 'shmem_long_sum_reduce: .*past'
  # ASan makes a variable's symbol cover its red zone too, and reports this one itself.
  grep -q __asan_init "$scenario" || caught global_past 'shmem_long_put: .*global_array'
  caught put_freed 'shmem_long_p: .*free'
  caught get_freed 'shmem_long_get: .*free'
  caught atomic_freed 'shmem_long_atomic_fetch_add: .*free'
  caught signal_overlap 'shmem_long_put_signal: .*overlap'
  caught private_context 'thread'
}

test_checks_must_agree() {
  expect_status 1 "${launch[@]}" -e TRANSOM_CHECK=1 "$scenario" mistake : "$scenario" mistake
  says_once 'shmem_init.*TRANSOM_CHECK'
}

test_some_mistakes_are_always_caught() {
  caught foreign_lock 'shmem_clear_lock: .*hold'
  caught free_lock 'shmem_clear_lock: .*hold'
  caught double_free 'shmem_free: '
  caught inner_free 'shmem_free: '
  caught foreign_free 'shmem_free: '
}

# survives_a_kill HOW VICTIM
survives_a_kill() {
  start 4 survive "$@"
  signal KILL "$2"
  survived 3
}

test_survival_of_a_death() { over shm,tcp survives_a_kill news 3; }
test_survival_of_the_death_of_pe_0() { over shm,tcp survives_a_kill news 0; }
test_survival_in_a_collective() { over shm,tcp survives_a_kill collective 3; }

test_survival_in_a_transfer() {
  over tcp start 4 survive midway 3
  survived 3
}

# is_cut_off HOW VICTIM [DEADLINE]
is_cut_off() {
  start 4 survive "$@"
  survived 3
  expect_lines 1 "^transom: PE $2: .*has cut this PE off"
  expect_lines 1 "^launch: PE $2 exited with status 1"
}

test_survival_of_a_pe_that_misses_the_deadline() { over tcp is_cut_off deadline 3 2; }
test_cutting_a_pe_off() { over shm,tcp is_cut_off cut_off 0; }

cannot_survive() {
  expect_status 137 "${launch[@]}" -t 30 -n 3 "$scenario" overreach "$1"
  expect_lines 2 '^launch: PE [01] exited with status 1$'
  expect_lines 1 "^transom: PE 0: $2: .*PE 2\b"
}

test_what_cannot_return_an_error_ends_the_job() {
  over shm,tcp cannot_survive barrier shmem_barrier_all
  cannot_survive malloc shmem_malloc
  over shm,tcp cannot_survive lock shmem_set_lock
  cannot_survive test_lock shmem_test_lock
  over tcp cannot_survive get shmem_long_g
}

test_a_pe_without_descriptors_does_not_blame_its_peer() {
  over tcp start 8 starve
  await 1 '^launch: PE 0 exited with status 1'
  signal USR1 '[1-7]'
  survived 7
  says_once '.*cannot connect to PE 3.*ulimit -n'
}

test_a_pe_that_did_not_ask_does_not_survive() { cannot_survive unasked '[a-z_ ]+'; }

run_tests OneHost "$lab/isolate" bash -c
