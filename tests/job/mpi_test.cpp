// MPI beside OpenSHMEM, and MPI's launcher. programs/with_mpi.c explains the letters.
#include "job/jobs.h"

namespace transom::test {
namespace {

Outcome run_steps(const std::string& steps, const char* settings = "") {
  return shell(concat(settings, " $oshrun -n 2 $build/tests/job/with_mpi ", steps));
}

TEST(Mpi, StartsAndEndsInAnyOrderWithOpenShmem) {
  for (const char* steps : {"MSsm", "MSms", "SMsm", "SMms", "SIsmSs", "ImSs", "SsMm", "Mm"}) {
    const Outcome job = run_steps(steps);
    EXPECT_TRUE(succeeded(job)) << steps;
    EXPECT_EQ(job.errors, "") << steps;
  }
}

TEST(Mpi, AFailureAfterMpiFinalizeDoesNotWaitForPesThatStartAgain) {
  const Outcome job = run_steps("ImxSs");
  EXPECT_TRUE(job.status != 0 && !job.timed_out) << job;
}

TEST(Mpi, APeThatSitsInMpiHoldsNothingUp) {
  for (const char* settings : {"", "TRANSOM_TRANSPORTS=tcp"}) {
    EXPECT_TRUE(succeeded(run_steps("MSbrsm", settings))) << settings;
  }
}

TEST(Mpi, BadInputGivesOneMessage) {
  const std::string start = " $oshrun -n 3 $scenario_mpi ";
  EXPECT_TRUE(refused(shell(start + "bad_input put_before_init"), {"shmem_long_p:", "shmem_init"}));
  EXPECT_TRUE(refused(shell(start + "bad_input pe_too_large"), {"shmem_long_p:", "PE 3"}));
  EXPECT_TRUE(refused(shell(start + "bad_input sizes_differ"), {"shmem_malloc:", "100", "300"}));
  EXPECT_TRUE(
      refused(shell("SHMEM_SYMMETRIC_SIZE=abc" + start + "hello"), {"SHMEM_SYMMETRIC_SIZE=abc"}));
}

TEST(Mpi, AnotherMpisLauncherIsRefused) {
  // What the other launcher would have set, and ours would not.
  const Outcome job = shell(
      "variable=PMI_SIZE; [[ $($oshrun --version) == *'Open MPI'* ]] || "
      "variable=OMPI_COMM_WORLD_SIZE\n"
      "$oshrun -n 1 env $variable=4 $scenario_mpi hello");
  EXPECT_TRUE(refused(job, {"another MPI", "oshrun"}));
}

TEST(Mpi, AJobSpansHostsAndItsSettingsFollow) {
  const Outcome job = shell_on_two_hosts(
      "TRANSOM_STATS=1 TRANSOM_TRANSPORTS=shm,tcp "
      "$oshrun -host h1:2,h2:1 -n 3 $scenario_mpi put_to_last 1000000");
  ASSERT_TRUE(succeeded(job));
  EXPECT_GE(job.counter(0, "tcp_bytes"), 1000000U);
  EXPECT_GT(job.counter(2, "tcp_bytes"), 0U);
}

}  // namespace
}  // namespace transom::test
