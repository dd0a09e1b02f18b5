// MPI beside OpenSHMEM, and MPI's launcher. programs/with_mpi.c explains the letters.
#include "job/jobs.h"

namespace transom::test {
namespace {

Outcome run_steps(const std::string& steps, const char* settings = "") {
  return shell(concat(settings, " $oshrun -n 2 $build/tests/job/with_mpi ", steps));
}

TEST(Mpi, StartsAndEndsInAnyOrderWithOpenShmem) {
  for (const char* steps :
       {"MSsm", "MSms", "SMsm", "SMms", "SIsmSs", "ISmsSs", "SsMm", "SsMmSs", "Mm", "SseSsMm"}) {
    const Outcome job = run_steps(steps);
    EXPECT_TRUE(succeeded(job)) << steps;
    EXPECT_EQ(job.errors, "") << steps;
  }
}

TEST(Mpi, AFailureAfterMpiFinalizeDoesNotWaitForPesThatStartAgain) {
  const Outcome job = run_steps("ISsmxSs");
  EXPECT_TRUE(job.status != 0 && !job.timed_out) << job;
}

TEST(Mpi, FinalizeRunsTheCallbacksOfSelfAtOnce) {
  for (const char* steps : {"Mam", "MSams", "SMasm"})
    EXPECT_TRUE(succeeded(run_steps(steps))) << steps;
}

TEST(Mpi, AProcessThatHasFinalizedNeedsNoExitHandlers) {
  for (const char* steps : {"MmX", "MSsmX", "SMmsX", "SsX"})
    EXPECT_TRUE(succeeded(run_steps(steps))) << steps;
}

TEST(Mpi, TheFirstInitAfterMpiFinalizeIsRefusedWithTheCure) {
  const Outcome job = run_steps("ImSs");
  EXPECT_TRUE(job.status != 0 && !job.timed_out) << job;
  EXPECT_TRUE(mentions(job.errors, {"MPI has been finalized", "once before MPI_Finalize"}));
}

TEST(Mpi, GlobalExitWorksWithAndWithoutMpi) {
  for (const char* steps : {"MSg", "MSmg", "MSmsSg", "Sg"}) {
    const Outcome job = run_steps(steps);
    EXPECT_EQ(job.status, 5) << steps << ": " << job;
    EXPECT_EQ(job.messages(), Words{}) << steps;
  }
}

TEST(Mpi, AJobMayMixOurProgramsWithPlainOnes) {
  EXPECT_TRUE(
      succeeded(shell("cd /run; echo '#include <mpi.h>\n"
                      "int main(void) { int one = 1, sum; MPI_Init(0, 0);\n"
                      "MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); return "
                      "MPI_Finalize(); }' >plain.c\n"
                      "libraries=$($oshcc --showme:link); cc plain.c $($oshcc --showme:compile) "
                      "${libraries/-ltransom/}\n"
                      "$oshrun -n 1 $build/tests/job/with_mpi Im : -n 1 ./a.out")));
}

TEST(Mpi, TasksOfSrunThatCannotMeetAreRefused) {
  const std::string step =
      "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=";
  EXPECT_TRUE(refused(shell(step + "2 $scenario_mpi hello"), {"srun", "2 tasks", "--mpi="}));
  EXPECT_TRUE(succeeded(shell(step + "1 $scenario_mpi hello")));
  EXPECT_TRUE(succeeded(shell("SLURM_JOB_ID=7 SLURM_NTASKS=2 $scenario_mpi hello")));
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
