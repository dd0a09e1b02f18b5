# Runs jobs under a time limit, from the top of a build tree. Each leaves logs/NAME.log, and a line
# in the file $results for each test: "passed|failed|skipped<TAB>NAME: test[: reason]".
# shellcheck shell=bash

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
  local reader=$1 name=${group:?}/$2 log started=$SECONDS status=0 found verdict=ok excerpt=''
  [[ $name =~ ${CHECK_ONLY:-.} ]] || return 0
  log=logs/${name//[ \/]/-}.log
  echo "\$ ${GTEST_FILTER:+GTEST_FILTER=${GTEST_FILTER@Q} }${*:4}" >"$log"
  limited "${@:3}" >>"$log" 2>&1 || status=$?
  found=$("$reader" "$name" "$status" <"$log")
  echo "$found" >>"${results:?}"
  if [[ $'\n'$found == *$'\nfailed\t'* ]]; then
    verdict=FAILED
    excerpt=$(grep -Ev '^\[( RUN  |       OK|-----)|^$' "$log" | tail -n 40 | sed 's/^/    /')$'\n'
  fi
  # At one stroke, since another group may be printing too.
  printf '%-8s%-72s %4d s\n%s' $verdict "$name" $((SECONDS - started)) "$excerpt"
}

# suite NAME SECONDS COMMAND...: a command that reports as GoogleTest does.
suite() { run_job read_report "$@"; }

# step NAME SECONDS COMMAND...: a command that is one test, and passes by its status.
step() { run_job read_status "$@"; }
