#!/usr/bin/env bash
# Probes this machine's CUDA driver, runs the GPU tests and then the benchmarks, in under ten minutes.
#
#   run [OPTION...] [REPORT]     the report is report.txt beside this script, unless it is named
#
#   --double       on the double of the driver
#   --quick        benchmarks with short samples and up to 1 MiB, only to see that they run
#   --seconds N    in all (570)
#
# GTEST_FILTER chooses other tests. NVSHMEM_HOME names an NVSHMEM that the search would miss:
# it looks for libnvshmem_host.so.3 in the loader's paths, Python's packages and the usual places.
# Each step has a time limit, and a failure stops no other step.
set -uo pipefail
self=$(realpath "$0")

usage() { sed -En '2,/^set/s/^# ?//p' "$self" >&2 && exit 2; }

on_double='' quick=() total=570 report=''
while (($# > 0)); do
  case $1 in
    --double) on_double=yes ;;
    --quick) quick=(--time 100 --most $((1 << 20))) ;;
    --seconds) total=${2:-} && shift ;;
    -*) usage ;;
    *) if [[ -z $report ]]; then report=$(realpath -m "$1"); else usage; fi ;;
  esac
  shift || usage
done
[[ $total =~ ^[1-9][0-9]{0,5}$ ]] || usage
cd "${self%/*}" || exit
: >"${report:=$PWD/report.txt}" || { echo 'run: name a report that can be written' >&2 && exit 2; }

nvshmem_folders() {
  local python
  [[ -z ${NVSHMEM_HOME:-} ]] || printf '%s\n' "$NVSHMEM_HOME"/lib{,64}
  tr : '\n' <<<"${LD_LIBRARY_PATH:-}"
  for python in python3 python; do
    timeout 5 $python -c 'import sys; [print(p + "/nvidia/nvshmem/lib") for p in sys.path]'
  done
  PATH=$PATH:/sbin ldconfig -p | sed -n 's,.* => \(.*\)/libnvshmem_host.*,\1,p'
  printf '%s\n' ${CONDA_PREFIX:+"$CONDA_PREFIX/lib"} /usr/lib{64,/*}/nvshmem/* \
    {/usr/local,/opt}/{nvshmem,cuda}*/lib{,64} /opt/nvidia/hpc_sdk/*/*/comm_libs/nvshmem/lib \
    {/usr,/usr/local,/opt/*,~/.local,~/*,~/.venv}/lib/python3*/{site,dist}-packages/nvidia/nvshmem/lib
}

find_nvshmem() {
  local folder
  while read -r folder; do
    [[ ! -f $folder/libnvshmem_host.so.3 ]] || { realpath -s "$folder/libnvshmem_host.so.3" && return; }
  done < <(nvshmem_folders 2>/dev/null)
}

failures=() left_out=() output=''

# step NAME SECONDS COMMAND...: ends by $deadline too, and leaves what it printed in $output.
step() {
  local name=$1 limit=$2 status=0
  output=''
  ((limit <= deadline - SECONDS)) || limit=$((deadline - SECONDS))
  ((limit > 0)) || { left_out+=("$name") && return 1; }
  # Through a file, since a process that is stuck in the driver would keep a pipe open.
  timeout --kill-after 3 "$limit" "${@:3}" >"$log" 2>&1 </dev/null 3>&- || status=$?
  output=$(<"$log")
  rm "$log"
  case $status in
    0) return ;;
    124 | 137) failures+=("$name: no end within $limit s") ;;
    *) failures+=("$name: status $status") ;;
  esac
  return 1
}

describe_machine() {
  echo "== Machine: $(uname -srm), $(nproc) CPUs, $(date -u '+%F %R') UTC"
  step transom-info 15 bin/transom-info gpus
  echo "$output"
  [[ -n $on_double ]] ||
    timeout 5 nvidia-smi --query-gpu=name,driver_version,compute_mode,persistence_mode --format=csv
}

run_probes() {
  local check
  echo $'\n== Probes'
  for check in {1..12}; do
    step "probe $check" 20 tests/cuda/probe/probe "$check"
    [[ -z $output ]] || echo "$output"
  done
}

# The first 40 lines of $output, which name the failure, and the last 40.
excerpt() {
  head -n 40 <<<"$output"
  (($(wc -l <<<"$output") <= 80)) || echo ...
  tail -n +41 <<<"$output" | tail -n 40
}

# Each test has a limit of its own, so that one that hangs does not take the others' time.
run_tests() {
  local filter='On/AnyDriver.*/gpu' test started verdict
  [[ -z $on_double ]] || filter='On/AnyDriver.*/double:DriverDouble.*'
  echo $'\n== Tests'
  step 'the list of tests' 10 tests/cuda/cuda_test --gtest_list_tests \
    --gtest_filter="${GTEST_FILTER:-$filter}" || { echo "$output" && return; }
  local suite='' tests=() line
  while IFS= read -r line; do
    read -r test _ <<<"$line"
    if [[ $line == '  '* ]]; then tests+=("$suite$test"); else suite=$test; fi
  done <<<"$output"
  ((${#tests[@]} > 0)) || failures+=('tests: none matches GTEST_FILTER')
  for test in "${tests[@]}"; do
    started=$SECONDS verdict=passed
    step "$test" 75 tests/cuda/cuda_test --gtest_filter="$test" || verdict=FAILED
    [[ $output != *'[  SKIPPED ]'* ]] || verdict=skipped
    [[ ${left_out[*]: -1} != "$test" ]] || continue
    echo "test $verdict: $test ($((SECONDS - started)) s)"
    [[ $verdict == passed ]] || excerpt | sed 's/^/    /'
  done
}

# compare TITLE TRANSPORT ARGUMENT...: both PEs use one GPU, as the driver's copy beside them does.
compare() {
  local gpus=${CUDA_VISIBLE_DEVICES:-0} status=0
  echo $'\n'"-- $1"
  step "benchmark $1" 45 env CUDA_VISIBLE_DEVICES="${gpus%%,*}" TRANSOM_TRANSPORTS="$2" \
    TRANSOM_TCP_INTERFACES=lo tests/support/launch -n 2 tests/cuda/compare/compare "${quick[@]}" "${@:3}" ||
    status=1
  echo "${output:-no time was left}"
  return $status
}

compare_with_nvshmem() {
  local -x LD_LIBRARY_PATH=$LD_LIBRARY_PATH:${nvshmem%/*} # for its plug-ins
  local -x NVSHMEM_REMOTE_TRANSPORT=none NVSHMEM_BOOTSTRAP_UID_SOCK_IFNAME=lo NVSHMEM_DISABLE_NCCL=1
  compare 'gpu, with NVSHMEM' shm --nvshmem "$nvshmem" gpu
  compare 'others, with NVSHMEM' shm --nvshmem "$nvshmem" others
}

# The groups that the targets judge come first.
run_benchmarks() {
  local group
  echo $'\n== Benchmarks'
  for group in gpu heap global malloc remote-heap; do
    compare "$group" shm "$group" || rows_are_missing=yes
  done
  for group in others host-puts collectives; do compare "$group" shm "$group"; done
  compare 'staged, over TCP' tcp staged
  [[ -z $nvshmem || -n $on_double ]] || compare_with_nvshmem
}

count() { grep -Ec -- "$1" "$record"; }

# judge WORDS TARGET: the words are those that end a row of the benchmarks.
judge() {
  local held missed verdict=holds
  held=$(count "  $1 holds: ") missed=$(count "  $1 MISSED: ")
  [[ -z $rows_are_missing ]] && ((held > 0)) || verdict='UNDECIDED, since rows are missing'
  ((missed == 0)) || verdict=MISSED
  echo "Target, $2: $verdict ($held of $((held + missed)) rows hold)"
  grep -F "  $1 MISSED: " "$record" | sed -E 's/^(.{37}).*: /    \1  /'
  # The double's speed is no GPU's, and short samples are noise.
  [[ $verdict == holds || -n $on_double${quick[*]} ]] || failures+=("the target of $1")
}

summarize() {
  local verdict checks
  echo $'\n== Summary'
  [[ -z $on_double ]] || echo 'This ran on the double of the driver, and says nothing about a GPU.'
  ((${#quick[@]} == 0)) || echo 'With --quick the samples are too short to judge the targets by.'
  for verdict in agrees DIFFERS FAILED untested; do
    checks=$(sed -En "s/^probe ([0-9]+) $verdict .*/\\1/p" "$record" | paste -sd ' ')
    echo "Probes, $verdict: ${checks:-none}"
  done
  echo "Tests: $(count '^test passed') passed, $(count '^test FAILED') failed, $(count '^test skipped') skipped"
  judge bandwidth "95% of the driver's bandwidth from 1 MiB up"
  judge 'small put' "a put of 8 bytes within 1 us of the driver's copy"
  echo "NVSHMEM: ${nvshmem:-not found}${nvshmem:+${on_double:+, which cannot run on the double}}"
  ((${#left_out[@]} == 0)) || printf 'No time was left for: %s\n' "${left_out[@]}"
  ((${#failures[@]} == 0)) || printf 'Failed: %s\n' "${failures[@]}"
  echo "That took $SECONDS s. The report is $report"
  ((${#left_out[@]} + ${#failures[@]} == 0))
}

nvshmem=$(find_nvshmem) # before Python could meet the bundle's libraries
export LD_LIBRARY_PATH=${on_double:+$PWD/tests/cuda/double:}$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export HWLOC_PLUGINS_PATH=/nonexistent # this machine's may not suit the bundle's hwloc
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
log=$scratch/log record=$scratch/record rows_are_missing=''

# A driver that nobody uses shuts the GPU down, and then each job would wait seconds for it.
exec 3> >(exec tests/cuda/scenario hold >/dev/null 2>&1)

# stage PERCENT FUNCTION: it ends by that share of the time, so what it saves goes to the next.
stage() {
  deadline=$((total * $1 / 100))
  "$2" > >(tee -a "$report" "$record") 2>&1
  local status=$?
  wait $!
  return $status
}

stage 5 describe_machine
stage 35 run_probes
stage 70 run_tests
stage 100 run_benchmarks
stage 100 summarize
