#!/usr/bin/env bash
# Failures between hosts, over Soft-RoCE. Run it under `test-hosts 3` in the recent guest.
# shellcheck source=tests/failure/support.sh
source "$(dirname "$0")/support.sh"
export TRANSOM_TRANSPORTS=verbs TRANSOM_ZERO_COPY_THRESHOLD=16K
export HWLOC_PLUGINS_PATH=/dev/null # the guest takes seconds to load them
# PEs that only wait would starve the software device.
echo 10000000 >/proc/self/timerslack_ns
timeout=4
# shellcheck source=tests/failure/links.sh
source "$(dirname "$0")/links.sh"
launch=(nice -n 19 "${launch[@]}")

# The link loses only large packets, so the sockets between the hosts still work. Nobody
# waits for the put that is lost.
test_a_failed_queue_pair() {
  start 3 stay post 2
  ip link set port3 mtu 1000
  signal USR1 0
  fails_within $((timeout + 5))
  ip link set port3 mtu 9000
  says_once '.*lost PE 2 on h3: .*rxe_h[12]'
}

test_a_device_that_goes_away() {
  start 3 stay barrier 2
  mark_time
  # The kernel lets the command finish only when the device's users are gone.
  ip netns exec h3 rdma link delete rxe_h3 &
  fails_within 5
  wait
  ip netns exec h3 rdma link add rxe_h3 type rxe netdev eth0
  says_once '.* on h3.*rxe_h3|^transom: .*rxe_h3.* on h3'
}

test_campaign() {
  cd "$build_dir"
  "$source_dir/tests/failure/campaign" --faults 6 --pes 3 verbs
}

test_soak() {
  TRANSOM_REGISTRATION=staged TRANSOM_RENDEZVOUS_THRESHOLD=4K succeeds "${launch[@]}" -n 2 "$scenario" soak 6400
  expect_lines 2 ' leases_granted=[1-9]'
}

run_tests Verbs
