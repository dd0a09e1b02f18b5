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

# Starting a job is most of the cost in a guest, so gpudirect_test has the other combinations.
test_staged_by_each_scheme() {
  for scheme in pull push copy; do TRANSOM_RENDEZVOUS=$scheme some 2 passes 2 pairings; done
}

test_collectives_fences_and_reused_addresses() {
  for name in collectives fences reused_address; do some 2 passes 2 "$name"; done
}

test_gpudirect_by_dma_buf() {
  with_gpudirect dma-buf passes 2 in_place
  with_gpudirect dma-buf some 2 passes 2 pairings
}

test_running_kernels_see_what_came_to_peer_memory() { with_gpudirect peer-memory passes 2 flushes; }

run_tests Verbs
