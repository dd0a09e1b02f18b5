// Mistakes of a program that the library catches, always or with TRANSOM_CHECK=1.
#include "failure/failing_job.h"

namespace transom::test {
namespace {

class Mistakes : public FailingJob {
 protected:
  void caught(const char* mistake, const char* pattern) {
    exits_with(1, concat("$launch -f kill -t 30 -n 3 $scenario mistake ", mistake));
    says_once(concat(".*", pattern));
  }

  void caught_on_each(const char* mistake, const char* pattern) {
    over("shm,tcp", [&] { caught(mistake, pattern); });
  }

  void allowed(const char* name) {
    over("shm,tcp", [&] { succeeds(concat("$launch -n 3 $scenario mistake ", name)); });
  }
};

const Placement mistakes("Mistakes.*", {.isolated = true, .mostly_waits = true});

TEST_F(Mistakes, ChecksPassACorrectProgram) {
  set("TRANSOM_CHECK=1");
  allowed("none");
}

TEST_F(Mistakes, CollectivesThatDiffer) {
  caught_on_each("routine", "PE 1 calls shmem_long_fcollect");
  expect_lines(1, "PE [02] calls shmem_long_sum_reduce");
  caught("operation", "shmem_long_max_reduce");
  caught("type", "shmem_double_sum_reduce");
  caught("nothing", "PE 1 calls shmem_long_sum_reduce with a count of 0");
  caught("size", "PE 1 calls shmem_long_broadcast with a count of 3");
  caught("root", "PE 1 calls shmem_long_broadcast .*root 2");
  caught_on_each("large", "a count of 131072");
  caught("malloc", "PE 1 calls shmem_malloc");
  caught_on_each("finalize", "PE 1 calls shmem_finalize");
  caught("stride", "shmem_long_alltoalls.*stride");
  caught_on_each("team_size", "the team of PEs 0-2.*shmem_long_fcollect with a count of 1");
  caught("shared_size", "SHMEM_TEAM_SHARED.*a count of 1");
  caught_on_each("set_root", "the active set of PEs 0-2.*root 1");
}

TEST_F(Mistakes, CollectivesThatDifferWhereNobodyWaits) {
  caught_on_each(
      "two_roots",
      "shmem_finalize: on the team of PEs 0, 1, .*PE 1 calls shmem_long_broadcast .*root 1");
  caught("skipped",
         "shmem_finalize: on the team of PEs 0, 1, PE 0 has called shmem_long_broadcast");
  caught("loop", "PE 1 calls shmem_long_broadcast with a count of 5");
}

TEST_F(Mistakes, NonblockingCollectivesThatDiffer) {
  caught_on_each("nonblocking", "PE 1 calls shmemx_long_sum_reduce_nb with a count of 2");
  caught("unwatched", "PE 1 calls shmemx_long_sum_reduce_nb with a count of 2");
  caught("blocking", "PE 1 calls shmem_long_sum_reduce with");
  caught("request_ring", "deadlock");
}

TEST_F(Mistakes, Deadlocks) {
  for (const char* mistake : {"team", "ring", "no_threads", "finalize_team", "finalize_set"}) {
    caught_on_each(mistake, "deadlock");
  }
}

TEST_F(Mistakes, LongWaitsAreNoDeadlock) {
  allowed("chain");
  allowed("threads");
}

TEST_F(Mistakes, ChecksOfCollectives) {
  set("TRANSOM_CHECK=1");
  caught("nothing", "PE 1 calls shmem_long_sum_reduce with a count of 0");
  caught("psync", "pSync.*SHMEM_SYNC_VALUE");
}

TEST_F(Mistakes, ChecksOfTransfers) {
  set("TRANSOM_CHECK=1");
  caught_on_each("put_past", "shmem_long_put: .*past");
  caught("get_past", "shmem_long_get: .*past");
  caught("stride_past", "shmem_long_iput: .*past");
  caught("atomic_past", "shmem_long_atomic_inc: ");
  caught("reduce_past", "shmem_long_sum_reduce: .*past");
  // ASan makes a variable's symbol cover its red zone too, and reports this one itself.
  if (run_command(command("grep -q __asan_init $scenario")).status != 0) {
    caught("global_past", "shmem_long_put: .*global_array");
  }
  caught("put_freed", "shmem_long_p: .*free");
  caught("get_freed", "shmem_long_get: .*free");
  caught("atomic_freed", "shmem_long_atomic_fetch_add: .*free");
  caught("signal_overlap", "shmem_long_put_signal: .*overlap");
  caught("private_context", "thread");
}

TEST_F(Mistakes, ChecksMustAgree) {
  exits_with(1, "$launch -e TRANSOM_CHECK=1 $scenario mistake : $scenario mistake");
  says_once("shmem_init.*TRANSOM_CHECK");
}

TEST_F(Mistakes, SomeAreAlwaysCaught) {
  caught("foreign_lock", "shmem_clear_lock: .*hold");
  caught("free_lock", "shmem_clear_lock: .*hold");
  caught("double_free", "shmem_free: ");
  caught("inner_free", "shmem_free: ");
  caught("foreign_free", "shmem_free: ");
}

}  // namespace
}  // namespace transom::test
