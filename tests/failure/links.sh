# Tests between hosts h1 to h3 that hold for TCP and verbs alike. Set $timeout first.
# shellcheck shell=bash disable=SC2154

export TRANSOM_PEER_TIMEOUT=$timeout
launch+=(-H 'h1,h2,h3')

# The link stays up, and carries nothing.
silence() {
  mark_time
  ip link set "port$1" nomaster
}

mend() { ip link set "port$1" master bridge0 up; }

# Neither side can tell the other that it has reported, so each gives its own view.
is_silenced() {
  start 3 stay "$1" 2
  silence 3
  fails_within $((timeout + 5))
  mend 3
  expect_lines 1 '^transom: PE [01]: .*lost PE 2 on h3: .'
  expect_lines 1 '^transom: PE 2: .*lost PE [01] on h[12]: .'
  expect_lines 3 '^launch: PE . exited with status 1$'
}

test_a_silent_host_with_data_under_way() { is_silenced put; }

test_a_stopped_pe_is_not_a_silent_host() {
  start 3 outlast_a_stop
  signal STOP 1
  signal USR1 '[0-2]'
  sleep $((timeout + 3))
  signal CONT 1
  finishes_well
}

test_survival_of_a_pe_that_misses_the_deadline() {
  TRANSOM_REGISTRATION=staged start 3 survive deadline 2 "$timeout"
  survived 2
  expect_lines 1 '^transom: PE 2: .*has cut this PE off'
}
