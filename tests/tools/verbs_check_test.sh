#!/usr/bin/env bash
# transom-info --check on clusters with RDMA. Run it under `contrib/lab/test-hosts 3` in the lab's
# recent guest.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

export TRANSOM_PEER_TIMEOUT=4
export HWLOC_PLUGINS_PATH=/dev/null # the guest takes seconds to load them
check=(transom-info --check)
timed='[0-9.]+ us +[0-9]+ MB/s$'

# Without that capability even root is held to the limit. h3's interface has the smaller MTU.
test_a_memlock_limit_and_mtus_that_differ() {
  ip -n h3 link set eth0 mtu 1500
  trap 'ip -n h3 link set eth0 mtu 9000' EXIT
  fails oshrun -host h1 -n 1 "${check[@]}" : \
    -host h3 -n 1 setpriv --bounding-set -ipc_lock prlimit --memlock=$((16 << 20)) "${check[@]}"
  expect_lines 1 "^  h1 +h3 +verbs +$timed"
  expect_lines 1 '^  h3: most of a heap would be staged.*limit is 16 MiB.*limits.conf'
  expect_lines 0 '^  h1: '
  expect_lines 1 '^  h1 and h3: their MTUs differ'
  expect_lines 1 'rxe_h1:1 .*MTU 4096; rxe_h3:1 .*MTU 1024$'
}

test_a_switch_that_drops_large_packets() {
  ip link set port2 mtu 2000
  trap 'ip link set port2 mtu 9000' EXIT
  fails oshrun -host h1,h2,h3 -n 3 "${check[@]}"
  expect_lines 1 "^  h1 +h3 +verbs +$timed"
  expect_lines 2 '^  h[12] and h[23]: small transfers work.*same MTU$'
}

# h2 is told to use a port that is down. h3's GID 0 is an IPv6 address, and h1's choice is IPv4.
test_a_port_that_is_down_and_gids_of_different_kinds() {
  ip -n h2 link add idle type dummy
  ip netns exec h2 rdma link add rxe_idle type rxe netdev idle
  trap 'ip netns exec h2 rdma link delete rxe_idle' EXIT
  fails oshrun -host h1 -n 1 "${check[@]}" : \
    -host h2 -n 1 env TRANSOM_VERBS_DEVICES=rxe_idle "${check[@]}" : \
    -host h3 -n 1 env TRANSOM_VERBS_DEVICES=rxe_h3 TRANSOM_VERBS_GID_INDEX=0 "${check[@]}"
  expect_lines 1 '^  h2: RDMA cannot be used.*rxe_idle:1: its state is .*check the cable'
  expect_lines 2 "^  h[12] +h[23] +tcp +$timed"
  expect_lines 1 '^  h1 and h3: their GIDs are of different kinds'
}

# The verbs library finds the devices through a folder of sysfs and of /dev, and h2 is shown neither.
test_a_host_without_a_driver() {
  # shellcheck disable=SC2016  # the PE's shell expands it
  fails oshrun -host h1 -n 1 "${check[@]}" : -host h2 -n 1 unshare --mount sh -c \
    'mount -t tmpfs none /dev/infiniband && mount -t tmpfs none /sys/class/infiniband_verbs && exec "$@"' sh "${check[@]}"
  expect_lines 1 "^  h1 +h2 +tcp +$timed"
  expect_lines 1 '^  h2: unlike others it has no RDMA device'
}

run_tests VerbsCheck
