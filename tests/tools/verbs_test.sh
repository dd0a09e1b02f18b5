#!/usr/bin/env bash
# Whole jobs on one host with an RDMA device.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

launch=$build_dir/tests/support/launch
scenario=$build_dir/tests/job/scenario
export TRANSOM_STATS=1

test_the_nic_executes_atomics_between_neighbours_when_asked() {
  succeeds env SHMEM_INFO=1 TRANSOM_ATOMICS=nic "$launch" -n 2 "$build_dir/tests/api/one_sided_test" \
    --gtest_filter='Atomics.*:Signals.*:Locks.*'
  expect_lines 1 'peers by shm: 1,.*atomics by the NIC'
  expect_lines 2 '\bwork_requests=[0-9]{2,}'
}

# In a user namespace even root is held to the limit.
test_an_ordinary_user_has_a_heap_of_one_gibibyte() {
  succeeds env TRANSOM_TRANSPORTS=verbs prlimit --memlock=$((8 << 20)) unshare --map-root-user \
    "$launch" -n 2 "$scenario" use_the_far_end 1024
  expect_lines 1 'staged.*limit is 8 MiB.*ulimit -l'
  expect_lines 2 '\brendezvous=[1-9]'
}

test_a_registered_heap_costs_what_is_allocated() {
  succeeds env TRANSOM_TRANSPORTS=verbs TRANSOM_REGISTRATION=pinned "$launch" -n 2 "$scenario" commitment
}

# Such leases pin their fragments a second time.
test_an_ordinary_user_can_stage_with_a_nic_that_has_no_windows() {
  succeeds env TRANSOM_TRANSPORTS=verbs TRANSOM_LEASES=registration prlimit --memlock=$((8 << 20)) \
    unshare --map-root-user "$launch" -n 2 "$scenario" use_the_far_end 16
  expect_lines 2 '\bleases_granted=[1-9]'
}

test_finalize_revokes_the_leases_that_are_live() {
  succeeds env TRANSOM_TRANSPORTS=verbs TRANSOM_REGISTRATION=staged \
    "$launch" -n 2 "$scenario" finalize_with_leases
  expect_lines 1 'PE 0: .*leases_granted=([1-9][0-9]*) leases_revoked=\1\b'
}

test_sparse_globals_that_the_host_has_no_room_for_are_staged() {
  printf 'MemTotal: 1048576 kB\nMemAvailable: 524288 kB\n' >meminfo
  succeeds env TRANSOM_TRANSPORTS=verbs unshare --map-root-user --mount \
    sh -c 'mount --bind meminfo /proc/meminfo && exec "$@"' sh "$launch" -n 2 "$build_dir/tests/job/sparse"
  expect_lines 1 "staged.*host's memory"
}

run_tests Verbs
