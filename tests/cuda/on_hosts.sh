#!/usr/bin/env bash
# The double of the driver on two hosts, so that one job has both routes.
# shellcheck source=tests/cuda/support.sh
source "$(dirname "$0")/support.sh"
use_double
unset TRANSOM_TRANSPORTS TRANSOM_TCP_INTERFACES
launch+=(-H 'h1,h1,h2,h2')

test_transfers() {
  some 20 passes 4 pairings
  passes 4 fences
}

test_collectives() { some 50 passes 4 collectives; }

test_each_host_spreads_its_own_pes() {
  CUDA_DOUBLE_GPUS=3 passes 4 choice
  expect_lines 2 'PE [02] has GPU 0$'
  expect_lines 2 'PE [13] has GPU 1$'
}

test_the_benchmark_starts_with_mpi() {
  succeeds oshrun -x LD_LIBRARY_PATH -host h1,h2 -n 2 transom-bench -c -t 0.01 -s 1M put-latency D D
  expect_lines 1 '^put-latency,heap D D,2,1048576,'
}

run_tests Hosts
