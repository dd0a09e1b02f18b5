# What the scripts of this folder share. A job runs in the background, while the test acts on it.
# shellcheck shell=bash disable=SC2034

# shellcheck source=tests/tools/harness.sh
source "$(dirname "${BASH_SOURCE[0]}")/../tools/harness.sh"
unset "${!TRANSOM_@}" "${!SHMEM_@}" "${!SMA_@}"
export TRANSOM_STATS=1
ulimit -c 0

lab=$source_dir/contrib/lab
scenario=$build_dir/tests/failure/scenario
# It kills nobody, so each PE that ends has done so by itself.
launch=("$build_dir/tests/support/launch" -t 120 -f wait)

give_up() { fail "$(<output)"$'\n'"$*"; }

# await COUNT PATTERN: until ./output has that many such lines.
await() {
  local limit=$((SECONDS + 60))
  until (($(grep -Ec -- "$2" output) >= $1)); do
    kill -0 "$job" 2>/dev/null || limit=$((limit < SECONDS + 1 ? limit : SECONDS + 1))
    ((SECONDS < limit)) || give_up "no $1 lines came that match: $2"
    sleep 0.1
  done
}

# start_job PES COMMAND...: returns when every PE has announced itself.
start_job() {
  : >output
  "${@:2}" >>output 2>&1 </dev/null &
  job=$!
  trap 'kill $job 2>/dev/null || true' EXIT
  await "$1" '^PE [0-9]+ is process'
}

# start PES ARGUMENT...
start() { start_job "$1" "${launch[@]}" -n "$1" "$scenario" "${@:2}"; }

# processes PATTERN: of the PEs whose numbers match.
processes() { sed -En "s/^PE ($1) is process ([0-9]+).*/\\2/p" output; }

mark_time() { marked=${EPOCHREALTIME/[.,]/}; }

# signal NAME PATTERN
signal() {
  mark_time
  # shellcheck disable=SC2046
  kill -s "$1" $(processes "$2")
}

finish() {
  status=0
  wait "$job" || status=$?
  trap - EXIT
  ((status != 124)) || give_up "the job hung"
}

finishes_well() {
  finish
  ((status == 0)) || give_up "status $status"
}

# within SECONDS: of mark_time.
within() {
  local taken=$(((${EPOCHREALTIME/[.,]/} - marked) / 1000))
  ((taken <= $1 * 1000)) || give_up "that took $taken ms, and $1 s are allowed"
}

fails_within() {
  finish
  within "$1"
  ((status != 0)) || give_up "the job succeeded"
  expect_lines 0 '^launch: PE [0-9]+ finished|: failed: '
}

messages() { grep '^transom: ' output | grep -v 'verbs_bytes=' || true; }

# says_once PATTERN: the job has one message, which is this.
says_once() {
  (($(messages | wc -l) == 1)) || give_up "the job did not leave exactly one message"
  expect_lines 1 "^transom: PE [0-9]+: $1"
}

# survived COUNT
survived() {
  finish
  expect_lines "$1" '^PE [0-9]+ survived'
  expect_lines "$1" '^launch: PE [0-9]+ finished'
}

nothing_is_left() {
  local process
  for process in $(processes '[0-9]+'); do
    while grep -qs '^State:.[^Z]' "/proc/$process/status"; do
      within 5
      sleep 0.1
    done
  done
}

# over TRANSPORTS COMMAND...
over() {
  local transport
  for transport in ${1//,/ }; do TRANSOM_TRANSPORTS=$transport "${@:2}"; done
}
