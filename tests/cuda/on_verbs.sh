#!/usr/bin/env bash
# The double of the driver with an RDMA device, which is Soft-RoCE unless the machine has another.
# shellcheck source=tests/cuda/support.sh
source "$(dirname "$0")/support.sh"
use_double
export TRANSOM_TRANSPORTS=verbs

with_gpudirect() {
  local launch=("${launch[@]}" -e CUDA_DOUBLE_NIC="$1" -e LD_PRELOAD="$programs/double/gpudirect.so")
  "${@:2}"
}

test_staged_by_each_scheme() {
  for scheme in pull push copy; do TRANSOM_RENDEZVOUS=$scheme some 2 passes 2 pairings; done
  passes 2 route staged
}

test_a_failed_copy_at_the_target_comes_back() {
  TRANSOM_RENDEZVOUS=pull ends 'PE 0: .*PE 1' failed_copy put,600000,1,cuStreamSynchronize
  TRANSOM_RENDEZVOUS=push ends 'PE 0: .*PE 1' failed_copy get,600000,1,cuMemcpyAsync
}

test_gpudirect_by_dma_buf() {
  with_gpudirect dma-buf passes 2 route direct
  with_gpudirect dma-buf some 2 passes 2 pairings
}

test_gpudirect_by_peer_memory() { with_gpudirect peer-memory passes 2 route direct; }
test_running_kernels_see_what_has_arrived() { with_gpudirect dma-buf passes 2 flushes; }

run_tests Verbs
