#!/usr/bin/env bash
# Both API suites on four PEs, over shared memory and over TCP.
set -e
for transport in shm tcp; do
  for suite in one_sided collectives; do
    API_TEST_PERCENT=${API_TEST_PERCENT:-20} TRANSOM_TRANSPORTS=$transport \
      "$(dirname "$0")/../../contrib/lab/isolate" tests/support/launch -t 400 -n 4 "tests/api/${suite}_test"
  done
done
