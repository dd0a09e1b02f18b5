#!/usr/bin/env bash
# A bundle's `run`: the tests and the benchmarks on this machine's GPU. With --double, on the double.
# GTEST_FILTER chooses other tests.
set -uo pipefail
cd "$(dirname "$(realpath "$0")")" || exit
export LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export HWLOC_PLUGINS_PATH=/nonexistent # this machine's may not suit the bundle's hwloc
filter='On/AnyDriver.*/gpu'
case ${1:-} in
  '') ;;
  --double) filter='On/AnyDriver.*/double:DriverDouble.*' LD_LIBRARY_PATH=$PWD/tests/cuda/double:$LD_LIBRARY_PATH ;;
  *) echo "usage: $0 [--double]" >&2 && exit 2 ;;
esac

tests/cuda/scenario || exit
# A driver that nobody uses shuts the GPU down, and then each job would wait seconds for it.
exec 3> >(tests/cuda/scenario hold)
bin/transom-info gpus
failed=()

# The limits add up to less than five minutes. The benchmarks go first, because they are short.
for sides in 'D D' 'H D' 'D H'; do
  # shellcheck disable=SC2086  # two words
  TRANSOM_TRANSPORTS=shm tests/support/launch -t 20 -n 2 tests/cuda/bench --sizes 8,64K,1M,64M \
    {put,get}-{latency,bandwidth} $sides || failed+=("benchmarks $sides")
done
TRANSOM_TRANSPORTS=tcp TRANSOM_TCP_INTERFACES=lo tests/support/launch -t 15 -n 2 tests/cuda/bench \
  --sizes 8,64K,16M {put,get}-latency D D || failed+=('benchmarks over TCP')
echo
GTEST_FILTER=${GTEST_FILTER:-$filter} timeout --kill-after 5 $((285 - SECONDS)) tests/cuda/cuda_test ||
  failed+=("the tests, with status $?")

echo "That took $SECONDS s."
((${#failed[@]} > 0)) || { echo 'Everything passed.' && exit; }
printf 'Failed: %s\n' "${failed[@]}"
exit 1
