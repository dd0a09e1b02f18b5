#!/usr/bin/env bash
# contrib/gpu-bundle, and the probe and the benchmarks in it, on the double of the driver.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/../tools/harness.sh"

probe() {
  expect_status "$1" env LD_LIBRARY_PATH="$build_dir/tests/cuda/double" \
    "$build_dir/tests/cuda/probe/probe" "${@:2}"
}

pack() { expect_status "$1" "$source_dir/contrib/gpu-bundle" --as-built --output bundle "${@:2}" "$build_dir"; }

test_the_probe_tells_what_went_wrong() {
  CUDA_DOUBLE_LACKS=flush probe 1 1
  expect_lines 1 "^probe 1 DIFFERS .*UNEXPECTED: ordering of a NIC's writes 0"
  CUDA_DOUBLE_LACKS=odd-pitches,dma-buf probe 0 10
  expect_lines 1 '^probe 10 untested .*on the GPU: 0 wrong, 8 refused.*lacks .*cuMemGetHandleForAddressRange'
  CUDA_DOUBLE_FAIL=cuMemExportToShareableHandle probe 1 3 1
  expect_lines 1 '^probe 3 FAILED .*cuMemExportToShareableHandle gave error 999'
  expect_lines 1 '^probe 1 agrees'
  probe 2 13
  expect_lines 1 "^probe: cannot use '13'"
}

# Opening a FIFO that nobody writes to never ends.
test_the_probe_ends_a_check_that_hangs() {
  mkfifo libcuda.so.1
  expect_status 1 env LD_LIBRARY_PATH="$PWD" "$build_dir/tests/cuda/probe/probe" --seconds 1 1
  expect_lines 1 '^probe 1 FAILED .*no end within 1.0 s'
}

test_a_bundle_that_is_too_large_is_refused() {
  pack 1 --limit 1
  expect_lines 1 '^gpu-bundle: the bundle would exceed 1 MiB'
  [[ ! -e bundle ]]
}

test_a_run_goes_on_past_failures_and_reports() {
  pack 0
  tar xf bundle
  mkdir -p packages/nvidia/nvshmem/lib && touch packages/nvidia/nvshmem/lib/libnvshmem_host.so.3
  # This fails one test, and the setting one probe.
  rm transom-gpu/tests/cuda/jacobi_on_double
  CUDA_DOUBLE_FAIL=cuMemGetHandleForAddressRange NVSHMEM_HOME='' PYTHONPATH=$PWD/packages \
    GTEST_FILTER='*.Jacobi/double:*.SingleElements/double' \
    expect_status 1 transom-gpu/run --double --quick report
  cmp output report
  expect_lines 12 '^probe [0-9]+ .*Assumed: .*Seen: '
  expect_lines 1 '^probe 5 untested .*lacks a cuLaunchKernel'
  expect_lines 1 '^probe 9 .*on the GPU: [1-9][0-9]* of [0-9]+ reads are stale without the flag; 0 of'
  expect_lines 1 '^Probes, DIFFERS: 10$'
  expect_lines 1 '^Tests: 1 passed, 1 failed, 0 skipped$'
  expect_lines 2 '^Failed: '
  expect_lines 1 '^Target, 95% .*: (holds|MISSED) \([0-9]+ of 10 rows hold\)$'
  expect_lines 1 '^Target, a put .*: (holds|MISSED) \([0-5] of 5 rows hold\)$'
  expect_lines 1 "^NVSHMEM: $PWD/packages/nvidia/nvshmem/lib/"
}

run_tests GpuBundle
