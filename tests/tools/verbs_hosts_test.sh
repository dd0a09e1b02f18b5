#!/usr/bin/env bash
# Clusters on which verbs does not reach every host. Run it under `contrib/lab/test-hosts 3` in the
# lab's recent guest, and last: it leaves h3 without its device.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

export TRANSOM_STATS=1

# on HOSTS ARGUMENT...: a job with a PE on each of the hosts.
on() {
  tr , '\n' <<<"$1" >hosts
  succeeds env OMPI_MCA_rmaps=seq oshrun -machinefile hosts -n "$(wc -l <hosts)" "${@:2}"
}

remove_device_of_h3() {
  local device
  for device in rxe_h3 rxe_astray; do
    [[ ! -e /sys/class/infiniband/$device ]] || ip netns exec h3 rdma link delete "$device"
  done
}

# With larger requests a lossy link fails a write now and then, and such a test would be slow or
# flaky. 8 MiB in requests of 8 packets of 4 KiB are 256 of them.
test_soft_roce_writes_to_another_host_in_short_requests() {
  local many='(2[5-9][0-9]|[3-9][0-9]{2})'
  TRANSOM_RENDEZVOUS=push on h1,h2 "$build_dir/tests/job/scenario_mpi" put_to_last 8388608
  expect_lines 1 "PE 0: .*work_requests=$many .*rendezvous=0 "
  TRANSOM_RENDEZVOUS=push TRANSOM_REGISTRATION=staged \
    on h1,h2 "$build_dir/tests/job/scenario_mpi" put_to_last 8388608
  expect_lines 1 "PE 0: .*work_requests=$many .*rendezvous=[1-9]"
}

# Each of the 128 fragments takes an offer, and a request for each of its two packets.
test_soft_roce_ends_a_write_to_another_host_with_a_single_packet() {
  TRANSOM_RENDEZVOUS=push TRANSOM_REGISTRATION=staged TRANSOM_STAGING_SIZE=8K \
    TRANSOM_RENDEZVOUS_THRESHOLD=4K TRANSOM_STAGING_DEPTH=1 \
    on h1,h2 "$build_dir/tests/job/scenario_mpi" put_to_last 1048576
  expect_lines 1 'PE 0: .*work_requests=(38[4-9]|39[0-9]|4[0-9]{2}) '
}

# It still lists the others' devices, and can use none.
test_a_host_without_a_usable_device_says_so_once_and_joins_by_tcp() {
  remove_device_of_h3
  on h1,h2,h3,h3 "$build_dir/tests/api/one_sided_test_mpi" \
    --gtest_filter='Random.*:Atomics.*:Signals.*:Locks.*:Ordering.EachKindOfQuiet*'
  expect_lines 1 'going on with TCP'
  expect_lines 1 'PE 2: going on with TCP.*GID'
  expect_lines 2 'PE [01]: .*verbs_bytes=[0-9]{5,} .*tcp_bytes=[0-9]{5,}'
  expect_lines 2 'PE [23]: .*verbs_bytes=0 .*tcp_bytes=[0-9]{5,}'
}

# h3's device is active and reaches itself, on an interface that leads nowhere. Soft-RoCE never gives
# up, so only the peer timeout ends the trial.
test_nics_that_do_not_reach_each_other_give_way_to_tcp() {
  remove_device_of_h3
  ip -n h3 -batch - <<<'link add astray type dummy
    addr add 198.51.100.33/32 dev astray
    link set astray up'
  ip netns exec h3 rdma link add rxe_astray type rxe netdev astray
  TRANSOM_PEER_TIMEOUT=8 on h1,h3 "$build_dir/tests/job/scenario_mpi" put_to_last 1000000
  expect_lines 1 'going on with TCP'
  expect_lines 1 'going on with TCP.*does not reach'
  expect_lines 1 'PE 0: .*verbs_bytes=0 .*tcp_bytes=[0-9]{7,}'
}

run_tests VerbsHosts
