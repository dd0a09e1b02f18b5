# Runs jobs under a time limit, from the top of a build tree. Each leaves logs/NAME.log, and a line
# in logs/results for each test: "passed|failed|skipped<TAB>NAME: test[: reason]".
# shellcheck shell=bash

record() { printf '%s\t%s\n' "$1" "$2" >>logs/results; }

# timeout moves the job out of the terminal's process group, so Ctrl-C has to be passed on.
limited() {
  timeout --kill-after 10 "$@" </dev/null &
  trap 'kill $!; exit 130' INT TERM
  wait $!
}

# Turns GoogleTest's report into results. A job that ends badly between tests, or runs none, fails.
read_report() {
  awk -v job="$1" -v status="$2" '
    function result(kind, text) { print kind "\t" job ": " text; count[kind]++; running = "" }
    /^\[ RUN      \] / { running = $4; reason = ""; next }
    running && /^\[       OK \] / { result("passed", running); next }
    running && /^\[  FAILED  \] / { result("failed", running); next }
    running && /^\[  SKIPPED \] / { result("skipped", running ": " reason); next }
    NF { reason = $0 }
    END {
      ending = status == 124 ? "ran out of time" : "ended with status " status
      if (running) result("failed", running ": " ending)
      else if (status == 77) result("skipped", reason)
      else if (status != 0 && !count["failed"]) result("failed", ending)
      else if (!count["passed"] && !count["failed"] && !count["skipped"]) result("failed", "ran no test")
    }'
}

read_status() {
  if (($2 == 0)); then
    printf 'passed\t%s\n' "$1"
  else
    printf 'failed\t%s: ended with status %s\n' "$1" "$2"
  fi
}

run_job() {
  local reader=$1 name=${job_prefix:-}$2 log started=$SECONDS status=0 results
  [[ $name =~ ${CHECK_ONLY:-.} ]] || return 0
  log=logs/${name//[ \/]/-}.log
  echo "\$ ${*:4}" >"$log"
  limited "${@:3}" >>"$log" 2>&1 || status=$?
  results=$("$reader" "$name" "$status" <"$log")
  echo "$results" >>logs/results
  if [[ $'\n'$results == *$'\nfailed\t'* ]]; then
    printf 'FAILED  %-60s %4d s\n' "$name" $((SECONDS - started))
    grep -Ev '^\[( RUN  |       OK|-----)|^$' "$log" | tail -n 40 | sed 's/^/    /'
  else
    printf 'ok      %-60s %4d s\n' "$name" $((SECONDS - started))
  fi
}

# suite NAME SECONDS COMMAND...: a command that reports as GoogleTest does.
suite() { run_job read_report "$@"; }

# step NAME SECONDS COMMAND...: a command that is one test, and passes by its status.
step() { run_job read_status "$@"; }
