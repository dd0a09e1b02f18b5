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

# xml_object TYPE INDEX CPU...: the start of an object in hwloc's XML, whose masks have 32-bit words.
xml_object() {
  local cpu word words=() mask=
  for cpu in "${@:3}"; do words[cpu / 32]=$((${words[cpu / 32]:-0} | 1 << cpu % 32)); done
  for ((word = cpu / 32; word >= 0; word--)); do mask+=$(printf ',0x%x' "${words[word]:-0}"); done
  echo "<object type=\"$1\" os_index=\"$2\" cpuset=\"${mask#,}\" complete_cpuset=\"${mask#,}\"" \
    'nodeset="0x1" complete_nodeset="0x1">'
}

xml_gpus() {
  printf '<object type="PCIDev" pci_busid="00db:0%s:00.0" pci_type="0302 [10de:0] [0:0] 0"/>\n' "$@"
}

# Ranks are dealt by package. Each of the two packages has two GPUs, and GPU 0 is in neither.
spreads_over_the_nearest_gpus() {
  local cpus one other
  IFS=,- read -ra cpus <<<"$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)"
  one=${cpus[0]} other=${cpus[1]}
  cat >machine.xml <<MACHINE
<topology version="2.0">
$(xml_object Machine 0 "$one" "$other") $(xml_object NUMANode 0 "$one" "$other")</object>
  $(xml_object Package 0 "$one") $(xml_object PU "$one" "$one")</object> $(xml_gpus 1 2)</object>
  $(xml_object Package 1 "$other") $(xml_object PU "$other" "$other")</object> $(xml_gpus 3 4)</object>
  $(xml_gpus 0)
</object></topology>
MACHINE
  unset HWLOC_COMPONENTS # or hwloc would not read the file
  local two_pes=(taskset -c "$one" "$scenario" choice : taskset -c "$other" "$scenario" choice)
  CUDA_DOUBLE_GPUS=5 HWLOC_XMLFILE=machine.xml succeeds "${launch[@]}" "${two_pes[@]}" : "${two_pes[@]}"
  expect_lines 4 'PE (0 has GPU 1|1 has GPU 3|2 has GPU 2|3 has GPU 4)$'
}

if (($(nproc) > 1)); then
  test_pes_spread_over_their_nearest_gpus() { spreads_over_the_nearest_gpus; }
fi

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

test_a_cancelled_growth_gives_its_memory_back() { passes 2 cancelled_growth 1; }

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
