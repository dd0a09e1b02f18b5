#!/usr/bin/env bash
# GPU memory on this machine's own driver.
# shellcheck source=tests/cuda/suite.sh
source "$(dirname "$0")/suite.sh"

"$scenario" || exit

if [[ -x $programs/jacobi ]]; then
  test_jacobi() { on_each_transport solves "$programs/jacobi"; }
fi

run_tests Gpu
