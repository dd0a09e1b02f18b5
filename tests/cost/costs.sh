#!/usr/bin/env bash
# Costs that can be counted. They hold for an optimised build without sanitizers.
# Run it on one host of test-hosts, after `make cost-tests`.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/../tools/harness.sh"

figure() { sed -n "s/^$1=//p" output; }

# Prints "INSTRUCTIONS FUNCTION'CALLER'..." for each function that the double is not behind.
own_costs() {
  awk '/^fn=/ { name = substr($0, 4) }
    /^calls=/ { getline; next }
    /^[0-9]/ && name !~ /verbs_double/ { cost[name] += $2 }
    END { for (name in cost) if (cost[name]) print cost[name], name }' profile
}

# costs_at_most INSTRUCTIONS FUNCTION
costs_at_most() {
  TRANSOM_TRANSPORTS=verbs HWLOC_COMPONENTS=-x86 \
    succeeds valgrind --tool=callgrind --callgrind-out-file=profile --fair-sched=yes \
    --compress-strings=no --compress-pos=no --separate-callers=30 --toggle-collect="*$2" \
    "$build_dir/tests/cost/put_cost"
  local puts each
  puts=$(figure puts)
  own_costs >output
  each=$(awk -v puts="$puts" '{ sum += $1 } END { printf "%d", (sum + puts - 1) / puts }' output)
  echo "$2: $each instructions"
  ((each > 0 && each <= $1)) || fail "$(cut -d "'" -f 1 output | sort -rn)"$'\n'"$1 are allowed"
  expect_lines 0 'malloc|operator new|mutex'
}

test_a_small_put_over_verbs_takes_few_instructions() {
  costs_at_most 100 shmem_ctx_long_p
  costs_at_most 100 shmem_ctx_putmem
}

test_an_unused_pe_takes_few_bytes() {
  succeeds "$source_dir/contrib/lab/host-shell" h1 "$build_dir/tests/cost/state_cost"
  cat output
  (($(figure bytes) > 0 && $(figure bytes) < 256)) || fail "under 256 are allowed"
}

run_tests Costs
