#!/usr/bin/env bash
# The examples, each of which checks its own answer. Those that need a GPU or a death are run by
# tests/cuda and tests/failure.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

run_example() {
  succeeds oshcc -std=c11 -Wall -Wextra -pedantic -Werror "$source_dir/examples/$1.c" -o example
  succeeds oshrun -n "$2" ./example
  TRANSOM_TRANSPORTS=tcp TRANSOM_CHECK=1 succeeds oshrun -n "$2" ./example
}

test_put_get() {
  run_example put_get 2
  expect_lines 1 'PE 0 received "hello from PE 1" and got 101'
}

test_ring() {
  run_example ring 3
  expect_lines 1 'the token is 600$'
}

test_profiler() {
  run_example profiler 2
  expect_lines 2 'puts=2 bytes=3 barriers=1$'
}

test_hello() {
  run_example hello 3
  expect_lines 1 '^hello from PE 0 of 3, which heard from PE 2$'
}

test_halo() {
  run_example halo 3
  expect_lines 3 'its cells are right$'
}

test_cg() {
  run_example cg 3
  expect_lines 1 '^after [0-9]{2,3} steps .* which is right$'
}

test_hash_table() {
  run_example hash_table 3
  expect_lines 3 '500 keys, 0 wrong$'
}

test_bfs() {
  run_example bfs 3
  expect_lines 3 'of the [0-9]{6} vertices in [0-9]+ levels, 0 wrong$'
}

test_kmers() {
  run_example kmers 3
  expect_lines 3 'counted [0-9]{5} distinct 21-mers, 0 wrong$'
}

test_teams() {
  run_example teams 5
  expect_lines 1 '^PE 3 is at \(1, 1\); its row sums to 5 and its column to 4$'
}

test_threads() {
  run_example threads 2
  expect_lines 1 '^8 threads did 1000 tasks, 0 wrong$'
}

test_with_mpi() {
  run_example with_mpi 3
  expect_lines 3 'which is right$'
}

test_subgroups() {
  run_example subgroups 3
  expect_lines 3 'has 2 of 2 sums right$'
}

test_the_readmes_program() {
  # shellcheck disable=SC2016  # these are Markdown's quotes
  sed -n '/^```c$/,/^```$/{/```/!p}' "$source_dir/README.md" >ring.c
  succeeds oshcc ring.c -o ring
  succeeds oshrun -n 2 ./ring
  expect_lines 2 '^PE (0 heard from PE 1|1 heard from PE 0)$'
}

run_tests Examples
