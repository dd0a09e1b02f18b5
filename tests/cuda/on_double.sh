#!/usr/bin/env bash
# GPU memory on the double of the driver: the common suite, and what only a double can arrange.
# shellcheck source=tests/cuda/suite.sh
source "$(dirname "$0")/suite.sh"
use_double

test_the_double_is_strict() {
  succeeds "$scenario" strictness late
  ulimit -c 0
  expect_status 139 "${launch[@]}" "$scenario" strictness touch
  expect_status 86 "$scenario" strictness free
  expect_status 86 "$scenario" strictness context
}

test_jacobi() { on_each_transport solves "$programs/jacobi_on_double"; }

test_pes_spread_over_the_gpus() {
  export CUDA_DOUBLE_GPUS=2
  passes 4 choice
  expect_lines 2 'has GPU 0$'
  expect_lines 2 'has GPU 1$'
  passes 2 choice 1
  expect_lines 2 'has GPU 1$'
}

# On that machine GPUs 1 and 2 belong to a package, and GPU 0 only to the whole.
test_pes_take_the_nearest_gpus() {
  unset HWLOC_COMPONENTS # or hwloc would not read the file
  CUDA_DOUBLE_GPUS=3 HWLOC_XMLFILE=$source_dir/tests/cuda/machine.xml passes 3 choice
  expect_lines 2 'PE [02] has GPU 1$'
  expect_lines 1 'PE 1 has GPU 2$'
}

test_two_gpus_map_each_other() {
  export CUDA_DOUBLE_GPUS=2
  passes 2 pointers mapped
  some 10 passes 2 pairings
}

test_gpus_without_peer_access_use_messages() {
  export CUDA_DOUBLE_GPUS=2 CUDA_DOUBLE_LACKS=peer-access
  passes 2 pointers apart
  some 20 passes 3 pairings
  passes 3 fences
  some 20 passes 3 collectives
}

test_memory_that_cannot_be_shared_uses_messages() {
  CUDA_DOUBLE_LACKS=descriptors passes 2 pointers apart
  CUDA_DOUBLE_FAIL=cuMemImportFromShareableHandle passes 2 pointers apart
}

test_a_driver_that_refuses_odd_pitches() {
  CUDA_DOUBLE_LACKS=odd-pitches on_each_transport some 20 passes 2 pairings
}

test_large_copies_use_pinned_memory() { on_each_transport passes 2 pinned_copies; }

test_no_gpu() {
  CUDA_DOUBLE_GPUS=0 passes 2 no_heap
  expect_lines 1 '^transom: .*no CUDA-capable device'
  CUDA_DOUBLE_GPUS=0 expect_status 77 "$scenario"
  CUDA_DOUBLE_LACKS=virtual-memory passes 2 no_heap
  expect_lines 1 '^transom: .*virtual'
}

test_one_pe_cannot_set_its_heap_up() {
  for function in cuInit cuDevicePrimaryCtxRetain cuMemAddressReserve cuMemCreate cuMemMap \
    cuMemSetAccess; do
    succeeds "${launch[@]}" "$scenario" no_heap : -e CUDA_DOUBLE_FAIL=$function "$scenario" no_heap
    expect_lines 1 '^transom: .*unknown error'
  done
}

test_one_gpu_is_full() {
  succeeds "${launch[@]}" "$scenario" exhaustion 100 : -e CUDA_DOUBLE_MEMORY=80 "$scenario" exhaustion 100
  expect_lines 1 '^transom: .*(GPU|out of memory)'
}

test_a_failed_copy_ends_the_job() {
  for failure in {put,get},{8,2000000},0,{cuMemcpyAsync,cuStreamSynchronize}; do
    on_each_transport ends 'unknown error' failed_copy "$failure"
  done
}

test_a_failed_copy_at_the_target_comes_back() {
  for failure in {put,get},{8,2000000},1,{cuMemcpyAsync,cuStreamSynchronize}; do
    TRANSOM_TRANSPORTS=tcp ends 'PE 0: .*PE 1' failed_copy "$failure"
  done
}

test_a_context_can_return_a_failed_copy() {
  on_each_transport passes 2 returned_failure 0
  TRANSOM_TRANSPORTS=tcp passes 2 returned_failure 1
}

test_info_lists_gpus_and_routes() {
  CUDA_DOUBLE_GPUS=2 succeeds transom-info gpus
  expect_lines 2 'Double of a GPU.*symmetric heap: yes; CUDA IPC: yes'
  expect_lines 1 'GPUDirect RDMA on GPU 0.*: no, .*staged: .'
  CUDA_DOUBLE_LACKS=descriptors succeeds transom-info gpus
  expect_lines 1 'CUDA IPC: no, .'
}

run_tests Double
