#!/usr/bin/env bash
# Jobs under Slurm's own daemons, on two hosts. The argument is the --mpi of srun for this build's MPI:
#
#   ../contrib/lab/slurm-hosts 2 "GTEST_FILTER='*.srun_*' ../tests/tools/slurm_test.sh pmix"
#
# The tests named guest_* need the cgroups and devices of rdma-lab's guest, and the others two cores.
# One named cut_* leaves a host cut off, so it needs a cluster to itself.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

# The tests cancel all of the user's jobs.
[[ ${SLURM_CONF:-} == /run/slurm/slurm.conf && $(hostname) == head ]] ||
  fail "run this inside contrib/lab/slurm-hosts"
[[ ${1:-} == pmix || ${1:-} == pmi2 ]] || fail "usage: ${0##*/} pmix|pmi2"
pmi=$1
srun=(srun --mpi="$pmi")
sbatch=(sbatch --quiet --wait --output=output --open-mode=append)
four=(--nodes=2 --ntasks=4)
unset OMPI_MCA_rmaps_base_oversubscribe PRTE_MCA_rmaps_default_mapping_policy "${!OMP_@}"

# prepare [OPTION...]: builds ./job. A test that fails leaves no job to hold up the next.
prepare() {
  trap 'scancel --me 2>/dev/null || true' EXIT
  succeeds oshcc -fopenmp "$@" "$source_dir/tests/tools/slurm_job.c" -o job
}

# await WHAT COMMAND...
await() {
  local deadline=$((SECONDS + 200))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "$(<output)"$'\n'"gave up waiting for $1"
    sleep 0.1
  done
}

all_have_started() { (($(grep -c ' is process ' output) == 4)); }

process_of() { sed -n "s/^PE $1 is process //p" output; }

all_have_ended() { for process in $(process_of .); do [[ ! -e /proc/$process ]] || return; done; }

# The limit is below the 300 s after which Slurm gives a host up. timeout then returns 124 or, if
# it had to kill, 137 as srun does, so it also says what it did.
in_background() {
  : >output
  timeout --verbose --kill-after 10 200 "$@" >>output 2>&1 </dev/null &
  started=$!
}

# start COMMAND...: returns when four PEs stay in their loop.
start() {
  in_background "$@"
  await 'four PEs to start' all_have_started
}

# ends_with PATTERN: the status of what was started. No PE may be left.
ends_with() {
  local status=0
  wait "$started" || status=$?
  expect_lines 0 '^timeout: '
  [[ $status =~ ^($1)$ ]] || fail "$(<output)"$'\n'"status $status, not $1"
  await 'the PEs to end' all_have_ended
}

# fails COMMAND...: with any status but that of the time limit.
fails() {
  in_background "$@"
  ends_with '[1-9][0-9]*'
}

# cpus_of PATTERN: the CPUs of the threads that match, together.
cpus_of() { sed -En "s/^$1 on //p" output | tr ' ' '\n' | sort -nu | xargs; }

# The threads that match have different CPUs, and each progress thread has all of those.
expect_progress_spans() {
  local all
  all=$(cpus_of "$1")
  [[ -n $all && $all != "$(cpus_of 'PE 0: main thread')" ]] || fail "$(<output)"$'\n'"not bound apart: $1"
  expect_lines "$2" "^PE .: progress thread on $all\$"
}

# expect_filled PES LEAST MOST CAUSE: each PE got that many MiB, and one said why there is no more.
expect_filled() {
  local size
  size=$(sed -En 's/^PE 0 has ([0-9]+) MiB$/\1/p' output)
  ((size >= $2 && size <= $3)) || fail "$(<output)"$'\n'"PE 0 has not $2 to $3 MiB"
  expect_lines "$1" "^PE . has $size MiB\$"
  expect_lines 1 '^transom: '
  expect_lines 1 "^transom: .*$4"
}

test_srun_starts_one_job_on_both_hosts() {
  succeeds oshcc "$source_dir/examples/ring.c" -o ring
  for distribution in block cyclic; do
    TRANSOM_STATS=1 succeeds "${srun[@]}" "${four[@]}" --distribution=$distribution ./ring
    expect_lines 1 '^after 100 laps of 4 PEs the token is 1000$'
    expect_lines 4 'tcp_bytes=[1-9]'
  done
}

test_srun_runs_the_cluster_check() {
  succeeds "${srun[@]}" --nodes=2 transom-info --check
  expect_lines 1 '^ +h1 +h2 +tcp +[0-9.]+ us'
}

test_one_task_needs_no_pmi() {
  succeeds oshcc "$source_dir/examples/ring.c" -o ring
  succeeds srun --mpi=none --ntasks=1 ./ring
  expect_lines 1 'of 1 PEs'
  succeeds srun --mpi=none --ntasks=2 env -u SLURM_STEP_NUM_TASKS ./ring
  expect_lines 2 'of 1 PEs'
}

test_tasks_that_cannot_meet_are_refused() {
  succeeds oshcc "$source_dir/examples/ring.c" -o ring
  local option wrong=pmix words='started 2 (tasks|processes) but MPI sees one'
  [[ $pmi == pmi2 ]] || wrong=pmi2 words+='|direct launched using "srun"' # Open MPI 4 speaks first
  for option in none $wrong; do
    fails srun --mpi="$option" --ntasks=2 ./ring
    grep -qE "$words" output || fail "$(<output)"$'\n'"no line has: $words"
    expect_lines 0 'the token'
  done
}

test_srun_returns_the_status_of_a_global_exit() {
  for mpi in -U -D; do
    prepare ${mpi}WITH_MPI
    for status in 0 7; do
      expect_status $status "${srun[@]}" "${four[@]}" ./job global-exit $status
      expect_lines 1 '^the exit handler has run$'
      expect_lines 0 '^transom: '
    done
  done
}

# The status is open: MPI may see a peer go, and abort the step.
test_a_global_exit_ends_pes_that_are_inside_mpi() {
  prepare -DWITH_MPI
  in_background "${srun[@]}" "${four[@]}" ./job global-exit-during-mpi 7
  ends_with '[1-9][0-9]*'
  expect_lines 1 '^the exit handler has run$'
  expect_lines 0 '^transom: |Segmentation fault'
}

test_srun_fails_with_a_pe_that_fails_after_finalize() {
  prepare
  expect_status 7 "${srun[@]}" "${four[@]}" ./job finish 7
  prepare -DWITH_MPI
  fails "${srun[@]}" "${four[@]}" ./job finish 7
}

test_srun_ends_with_one_line_for_a_mistake_or_an_early_exit() {
  prepare
  fails "${srun[@]}" "${four[@]}" ./job mistake
  expect_lines 1 '^transom: '
  expect_lines 1 '^transom: PE 3: shmem_int_p: .* is not symmetric'
  fails "${srun[@]}" "${four[@]}" ./job early-exit 7
  expect_lines 1 '^transom: '
  expect_lines 1 'lost PE 3 on h2: it exited with status 7'
}

test_srun_ends_when_a_task_is_killed() {
  prepare
  for victim in 0 3; do
    start "${srun[@]}" "${four[@]}" ./job stay
    kill -KILL "$(process_of $victim)"
    ends_with 137
    expect_lines 1 '^transom: '
    expect_lines 1 "lost PE $victim on h.: it closed its connection"
  done
}

test_srun_ends_with_one_line_for_a_mistake_of_every_pe() {
  prepare
  TRANSOM_ATOMICS=fast fails "${srun[@]}" "${four[@]}" ./job
  expect_lines 1 '^transom: '
  fails "${srun[@]}" --nodes=2 ./job before-init
  expect_lines 1 '^transom: '
}

test_a_program_can_survive_a_task_under_pmi2() {
  succeeds oshcc "$source_dir/examples/key_value.c" -o key_value
  expect_status 137 "${srun[@]}" "${four[@]}" ./key_value
  [[ $pmi == pmix ]] || expect_lines 3 ' 0 wrong, with 1 PE lost$'
}

test_kill_on_bad_exit_ends_a_step_whose_task_dies_before_init() {
  prepare
  # shellcheck disable=SC2016  # the task's shell expands it
  fails "${srun[@]}" "${four[@]}" --kill-on-bad-exit sh -c '[ $SLURM_PROCID != 3 ] || exit 7; exec ./job'
}

test_scancel_ends_a_step() {
  prepare
  start "${srun[@]}" "${four[@]}" ./job stay
  scancel --me
  ends_with '137|143'
  expect_lines 1 'STEP .* CANCELLED'
}

test_a_suspended_job_outlasts_the_peer_timeout() {
  prepare
  TRANSOM_PEER_TIMEOUT=2 start "${srun[@]}" "${four[@]}" ./job stay
  scontrol suspend "$(squeue -h -t running -o %i)"
  await 'PE 3 to stop' grep -q '^State:.*stopped' "/proc/$(process_of 3)/status"
  sleep 5
  scontrol resume "$(squeue -h -t suspended -o %i)"
  kill -USR1 "$(process_of 0)"
  ends_with 0
  expect_lines 0 '^transom: '
}

test_the_progress_thread_may_use_the_cores_of_all_the_hosts_tasks() {
  prepare
  succeeds "${srun[@]}" --nodes=1 --ntasks=2 --cpu-bind=cores ./job binding
  expect_progress_spans 'PE .: main thread' 2
}

test_openmps_binding_leaves_the_progress_thread_the_tasks_cores() {
  prepare
  OMP_NUM_THREADS=2 OMP_PLACES=cores OMP_PROC_BIND=close \
    succeeds "${srun[@]}" --ntasks=1 --cpus-per-task=2 --cpu-bind=cores ./job binding
  expect_progress_spans 'PE 0: OpenMP thread' 1
}

test_the_heap_stays_within_a_limit_that_slurm_polls() {
  prepare
  for limit in --mem=400 --mem-per-cpu=200; do
    succeeds "${srun[@]}" "${four[@]}" $limit ./job fill
    expect_filled 4 100 200 "for each of 2 PEs: .* of 400 MiB .*Slurm.*--mem"
  done
}

test_oshrun_takes_the_hosts_and_tasks_of_a_batch_job() {
  succeeds oshcc "$source_dir/examples/ring.c" -o ring
  succeeds "${sbatch[@]}" "${four[@]}" --wrap='TRANSOM_STATS=1 oshrun ./ring'
  expect_lines 1 '^after 100 laps of 4 PEs the token is 1000$'
  expect_lines 4 'tcp_bytes=[1-9]'
}

test_a_batch_job_has_the_status_of_a_global_exit() {
  prepare -DWITH_MPI
  for launcher in oshrun "${srun[*]}"; do
    expect_status 7 "${sbatch[@]}" "${four[@]}" --wrap="$launcher ./job global-exit 7"
  done
}

test_oshrun_gives_openmp_the_cores_of_a_batch_job() {
  prepare
  local binding='-bind-to core:2'
  [[ $pmi == pmi2 ]] || binding='--map-by slot:PE=2'
  succeeds "${sbatch[@]}" --ntasks=1 --cpus-per-task=2 \
    --wrap="OMP_NUM_THREADS=2 OMP_PLACES=cores OMP_PROC_BIND=close oshrun -n 1 $binding ./job binding"
  expect_progress_spans 'PE 0: OpenMP thread' 1
}

test_oshruns_heaps_stay_within_the_limit_of_a_batch_job() {
  prepare
  succeeds "${sbatch[@]}" "${four[@]}" --mem=400 --wrap='oshrun ./job fill'
  expect_filled 4 100 200 "of 400 MiB .*Slurm.*--mem"
}

test_a_batch_job_ends_when_a_pe_of_oshrun_is_killed() {
  prepare
  start "${sbatch[@]}" "${four[@]}" --wrap='oshrun ./job stay'
  kill -KILL "$(process_of 3)"
  ends_with '[1-9][0-9]*'
  # MPICH's launcher may kill the PE that would report.
  [[ $pmi == pmi2 ]] || expect_lines 1 '^transom: .*lost PE 3 on h2'
}

test_scancel_ends_a_batch_job_and_oshruns_pes() {
  prepare
  start "${sbatch[@]}" "${four[@]}" --wrap='oshrun ./job stay'
  scancel --me
  ends_with '[0-9]+'
  expect_lines 1 'JOB .* CANCELLED'
}

# fails_at_a_cut LAUNCHER...
fails_at_a_cut() {
  prepare
  TRANSOM_PEER_TIMEOUT=2 start "$@" ./job stay
  ip link set port2 down
  ends_with '[1-9][0-9]*'
  expect_lines 1 '^transom: PE [01]: .*lost PE [23] on h2: its host has been silent'
}

test_cut_under_srun() { fails_at_a_cut "${srun[@]}" "${four[@]}"; }

test_cut_under_salloc() { fails_at_a_cut salloc "${four[@]}" oshrun; }

test_guest_the_heap_stays_within_the_cgroup() {
  prepare
  succeeds "${srun[@]}" "${four[@]}" --overcommit --mem=300 ./job fill
  expect_filled 4 48 150 "for each of 2 PEs: .* of 300 MiB .*memory.max"
}

test_guest_a_task_that_outgrows_the_cgroup_ends_the_step() {
  prepare
  fails "${srun[@]}" --nodes=2 --mem=200 ./job outgrow
  expect_lines 1 '^transom: PE 0: .*lost PE 1 on h2'
  expect_lines 1 '^srun: .*task 1: Out Of Memory'
}

test_guest_tasks_use_verbs_under_the_memlock_limit_of_srun() {
  local job=("${srun[@]}" --nodes=2 transom-bench --time 0.1 --sizes 1M put-latency)
  TRANSOM_STATS=1 succeeds "${job[@]}"
  expect_lines 1 'PE 0.*verbs_bytes=[0-9]{7}'
  ulimit -Sl 8192
  fails "${srun[@]}" --nodes=2 setpriv --bounding-set -ipc_lock transom-info --check # root is exempt
  grep -q 'memlock limit is 8 MiB' output || fail "$(<output)"$'\n'"no line has the memlock limit"
}

run_tests Slurm
