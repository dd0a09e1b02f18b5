# The tests that hold for any driver.
# shellcheck shell=bash
# shellcheck source=tests/cuda/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/support.sh"

test_every_pairing_on_one_host() { passes 2 pairings; }
test_every_pairing_over_tcp() { TRANSOM_TRANSPORTS=tcp passes 2 pairings; }
test_pairings_with_itself() { on_each_transport some 10 passes 1 pairings; }
test_pairings_in_a_ring() { TRANSOM_QUEUE_DEPTH=1 on_each_transport some 10 passes 3 pairings; }
test_single_elements() { on_each_transport passes 2 elements; }
test_an_address_is_used_again() { on_each_transport passes 2 reused_address; }

test_fences_order_copies_and_stores() { on_each_transport passes 2 fences; }
test_transfers_end_while_both_pes_compute() { on_each_transport passes 2 progress; }
test_threads_without_a_cuda_context() { on_each_transport passes 2 threads; }

test_the_heap_grows() { on_each_transport passes 2 growth; }
test_freed_memory_goes_back() { on_each_transport passes 2 reuse; }
test_realloc_keeps_the_data_on_the_gpu() { on_each_transport passes 2 realloc; }
test_the_library_starts_again() { on_each_transport passes 2 second_life; }

test_shmem_ptr_is_a_device_pointer() {
  passes 3 pointers
  TRANSOM_TRANSPORTS=tcp passes 2 pointers apart
}

test_too_much_is_null_everywhere() {
  passes 2 exhaustion $((4 << 20))
  expect_lines 1 '^transom: .*GPU'
}

test_collectives() {
  passes 3 collectives
  some 30 passes 5 collectives
  TRANSOM_TRANSPORTS=tcp some 50 passes 4 collectives
}

test_words_on_the_gpu_are_refused() {
  for misuse in add own_add fetch compare_swap_nbi fetch_into wait_until wait_until_any test \
    test_all test_status test_indices test_values put_signal signal_add signal_fetch signal_wait \
    set_lock test_lock barrier; do
    ends 'GPU memory' refusal $misuse
  done
  TRANSOM_TRANSPORTS=tcp ends 'GPU memory' refusal add
}

test_host_only_programs_never_load_the_driver() { on_each_transport passes 2 host_only; }
test_the_setting_admits_device_buffers() { TRANSOM_CUDA=on on_each_transport passes 2 buffers_only; }

test_the_setting_keeps_the_driver_out() {
  TRANSOM_CUDA=off passes 2 no_heap
  expect_lines 1 '^transom: .*TRANSOM_CUDA'
  expect_lines 2 'the driver is absent'
}

# An empty file hides any driver that the machine has.
test_no_driver() {
  touch libcuda.so.1
  hiding=$(path_with "$PWD")
  LD_LIBRARY_PATH=$hiding passes 2 no_heap
  expect_lines 1 '^transom: .*libcuda'
  succeeds "${launch[@]}" "$scenario" no_heap : -e LD_LIBRARY_PATH="$hiding" "$scenario" no_heap
  expect_lines 1 '^transom: .*libcuda'
  LD_LIBRARY_PATH=$hiding TRANSOM_CUDA=on ends libcuda host_only
  LD_LIBRARY_PATH=$hiding succeeds transom-info gpus
  expect_lines 1 libcuda
}

test_the_current_context_chooses_the_gpu() {
  passes 2 choice 0
  expect_lines 2 'has GPU 0$'
}

test_bench_takes_each_side() {
  for sides in 'D D' 'D H' 'H D'; do
    # shellcheck disable=SC2086  # two words
    succeeds "${launch[@]}" -n 2 "$programs/bench" --csv --time 0.01 --sizes 8,128K $sides
    expect_lines 2 "^(put|get)-latency,heap $sides,2,131072,"
    expect_lines 6 "^driver-(latency|bandwidth),heap $sides,2,131072,"
    expect_lines 1 "^reduce,heap $sides,2,8,"
  done
  succeeds "${launch[@]}" -n 2 "$programs/bench" --time 0.01 --sizes 8 put-bandwidth D H
  expect_lines 1 '^8( +[0-9.]+){3}$'
  expect_status 2 "${launch[@]}" -n 2 "$programs/bench" fetch-add H D
  expect_lines 1 "^transom-bench: no GPU memory for 'fetch-add'"
}

solves() {
  succeeds "${launch[@]}" -n 3 "$1"
  expect_lines 3 'the band is right$'
}
