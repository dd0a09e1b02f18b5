#!/usr/bin/env bash
# transom-bench, which checks its data.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

test_every_benchmark_runs_on_both_kinds_of_memory() {
  succeeds oshrun -n 2 transom-bench --help
  mapfile -t names < <(awk '/^  [a-z]/ {print $1}' output)
  ((${#names[@]} > 0)) || fail "--help lists no benchmark"
  succeeds oshrun -n 3 transom-bench --csv --time 0.01 --memory both --sizes 3,8K "${names[@]}"
  for name in "${names[@]}"; do
    grep -q "^$name,heap,3," output
    grep -q "^$name,global,3," output
  done
}

test_bench_prints_osu_columns() {
  succeeds oshrun -n 2 transom-bench --time 0.01 --sizes 1:4 put-latency get-bandwidth put-rate
  expect_lines 3 '^# Size +(Latency \(us\)|Bandwidth \(MB/s\)|Messages/s)$'
  expect_lines 9 '^[124] +[0-9.]+$'
}

test_bench_notices_a_lost_byte() {
  succeeds oshcc "$source_dir"/contrib/bench/*.c "$source_dir/tests/tools/lossy_put.c" -o bench
  expect_status 1 oshrun -n 2 ./bench --time 0.01 --sizes 1000 put-latency
  expect_lines 1 'put-latency of 1000 bytes gave wrong data'
}

test_bench_refuses_bad_input_once() {
  for argument in --sizes=8x --sizes=4:2 --memory=gpu --time=0 put-latnecy; do
    expect_status 2 oshrun -n 2 transom-bench "$argument"
    expect_lines 1 "^transom-bench: .*'${argument#*=}'; "
  done
}

run_tests Bench
