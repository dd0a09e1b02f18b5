#!/usr/bin/env bash
# What only NVIDIA's compilers can check, and needs no GPU. NVCC_HOME has bin/nvcc and bin/ptxas.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/../tools/harness.sh"
PATH=${NVCC_HOME:?must name a CUDA Toolkit}/bin:$PATH

# assembles FILE: for each GPU that this Toolkit knows.
assembles() {
  local gpus gpu
  gpus=$(nvcc --list-gpu-code)
  [[ $gpus == *sm_90* ]] || fail "$NVCC_HOME knows no H100; use CUDA 11.8 or later"
  grep -q '\.entry' "$1" || fail "$1 has no kernel"
  for gpu in $gpus; do succeeds ptxas --warning-as-error --gpu-name "$gpu" "$1" -o kernels.cubin; done
}

# The commands are those at the head of the example, with this Toolkit's folder.
test_the_example_builds_as_it_says() {
  local runtime
  runtime=$(find -H "$NVCC_HOME" -name libcudart_static.a -print -quit)
  cp "$source_dir/examples/jacobi.cu" .
  sed -En "s, && oshrun .*,,; s,/usr/local/cuda/lib64,${runtime%/*},; s,^//   ,,p" jacobi.cu >commands
  succeeds bash -ex commands
  expect_lines 1 '^\+ nvcc -c jacobi.cu -I'
  succeeds readelf --sections --wide jacobi
  expect_lines 1 ' \.nv_fatbin '
}

test_the_kernels_of_the_probe_assemble() {
  "$build_dir/tests/cuda/probe/probe" --ptx >probe.ptx
  assembles probe.ptx
}

# The library writes its kernels when it opens a GPU, and the double saves them.
test_the_kernels_of_the_library_assemble() {
  succeeds env LD_LIBRARY_PATH="$build_dir/tests/cuda/double" CUDA_DOUBLE_PTX=library.ptx \
    "$build_dir/tests/support/launch" "$build_dir/tests/cuda/scenario" choice
  assembles library.ptx
}

run_tests Nvcc
