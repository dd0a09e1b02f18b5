// How jobs start, fork and end. What involves the launcher runs under each one.
#include <sched.h>

#include <csignal>

#include "job/jobs.h"

namespace transom::test {
namespace {

struct Launch {
  const char* name;
  const char* launcher;
  const char* program;
};

// gtest would otherwise put the bytes of the pointers into the list of tests.
std::ostream& operator<<(std::ostream& stream, const Launch& launch) {
  return stream << launch.name;
}

class Process : public testing::TestWithParam<Launch> {
 protected:
  static Outcome run(int pes, const std::string& scenario) {
    return shell(concat(GetParam().launcher, " -n ", pes, " ", GetParam().program, " ", scenario));
  }
};

#ifdef SANITIZED
constexpr const char* counted_mappings = "memfds";
#else
constexpr const char* counted_mappings = "all";
#endif

std::vector<Launch> launches() {
  return {
      {"shm", "exec $launch", "$scenario"},
      {"tcp", "TRANSOM_TRANSPORTS=tcp exec $launch", "$scenario"},
#ifndef SANITIZED
      {"private", "TRANSOM_GLOBALS=private exec $launch", "$scenario"},
      {"mpi", "exec $oshrun", "$scenario_mpi"},
#endif
  };
}

INSTANTIATE_TEST_SUITE_P(Under, Process, testing::ValuesIn(launches()),
                         testing::PrintToStringParamName());

TEST_P(Process, ARunIsSilent) {
  const Outcome job = run(3, "hello");
  EXPECT_TRUE(succeeded(job));
  EXPECT_TRUE(mentions(job.output, {"PE 0 of 3", "PE 1 of 3", "PE 2 of 3"}));
  EXPECT_EQ(job.errors, "");
}

TEST_P(Process, InitIsCountedAndLeavesNothingBehind) {
  EXPECT_TRUE(succeeded(run(6, "nested")));
  const bool mpi = std::string_view(GetParam().name) == "mpi";
  EXPECT_TRUE(succeeded(run(2, concat("repeated ", mpi ? "memfds" : counted_mappings))));
}

TEST_P(Process, ChildrenLeaveTheirParentAlone) {
  EXPECT_TRUE(succeeded(run(2, "children")));
  EXPECT_TRUE(succeeded(run(2, "children start_pes")));
  const Outcome job = run(2, "child_calls_library");
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_TRUE(said_once(job, {"shmem_long_p", "forked child"}));
}

TEST_P(Process, GlobalExitFlushesEveryPeAndGivesItsStatus) {
  for (const int status : {0, 7}) {
    const Outcome job = run(5, concat("global_exit ", status));
    EXPECT_EQ(job.status, status) << job;
    EXPECT_EQ(job.messages(), Words{});
    EXPECT_FALSE(mentions(job.errors, {"MPI_A"})) << job;
    EXPECT_TRUE(mentions(job.output, {"of PE 0", "of PE 1", "of PE 2", "of PE 3", "of PE 4"}));
    EXPECT_TRUE(no_survivors(job, 5));
  }
  const Outcome job = run(3, "all_exit_globally 5");
  EXPECT_EQ(job.status, 5) << job;
  EXPECT_EQ(job.messages(), Words{});
}

TEST_P(Process, OnePeThatFailsEndsTheJob) {
  for (const char* scenario :
       {"one_exits 3", "one_dies 11", "one_dies 9", "fail_with_exit_handler exit",
        "fail_with_exit_handler errx", "fail_with_exit_handler thread",
        "fail_with_exit_handler thread_errx"}) {
    const Outcome job = run(3, scenario);
    EXPECT_TRUE(job.status != 0 && !job.timed_out) << scenario << ": " << job;
    EXPECT_LE(job.messages().size(), 1U) << scenario << ": " << job;
    EXPECT_TRUE(no_survivors(job, 3)) << scenario;
  }
}

TEST_P(Process, AFailureAfterFinalizeIsTheJobs) {
  const Outcome job = run(2, "fail_after_finalize 3");
  EXPECT_TRUE(job.status != 0 && !job.timed_out) << job;
  EXPECT_EQ(job.messages(), Words{});
}

TEST_P(Process, APeThatHasFinalizedMayLeaveInAnyWay) {
  for (const std::string how : {"_exit", "exec", "failure"}) {
    const Outcome job =
        shell(concat("(", GetParam().launcher, " -n 2 ", GetParam().program,
                     " leave_after_finalize ", how, ") || echo failed; cat /run/result"));
    EXPECT_TRUE(mentions(job.output, {"complete"})) << how << ": " << job;
    EXPECT_EQ(job.output.find("failed") != std::string::npos, how == "failure") << job;
  }
}

TEST_P(Process, ARestartThatOnePeLeavesOutSaysSo) {
  const Outcome job = run(2, "restart_without_one");
  EXPECT_TRUE(refused(job, {"shmem_init", "PE 1", "every PE"}));
}

TEST_P(Process, ExitWithSuccessFinalizes) { EXPECT_TRUE(succeeded(run(3, "no_finalize"))); }

TEST_P(Process, ExitWithSuccessLeavesOtherThreadsAlone) {
  EXPECT_TRUE(succeeded(run(2, "return_while_thread_works")));
}

// It may find the PE between two calls, and finalize.
TEST_P(Process, ExitInASignalHandlerEndsTheJob) {
  for (const char* scenario : {"exit_in_signal_handler", "exit_in_signal_handler atexit"}) {
    const Outcome job = run(2, scenario);
    EXPECT_FALSE(job.timed_out) << job;
    EXPECT_TRUE(no_survivors(job, 2));
  }
}

TEST_P(Process, KillingTheLauncherEndsThePes) {
  const Outcome job = run(2, "kill_launcher $$");
  EXPECT_EQ(job.status, 128 + SIGKILL) << job;
  EXPECT_TRUE(no_survivors(job, 2));
}

TEST_P(Process, StartPesFinalizesAtExitUnlessThePeFails) {
  EXPECT_TRUE(succeeded(run(3, "start_pes_and_return")));
  const Outcome job = run(3, "start_pes_and_fail 3");
  EXPECT_TRUE(job.status != 0 && !job.timed_out) << job;
}

TEST_P(Process, AnExitHandlerMayFinalize) { EXPECT_TRUE(succeeded(run(2, "finalize_at_exit"))); }

TEST_P(Process, FinalizeCompletesPutsThatNobodyWaitedFor) {
  EXPECT_TRUE(succeeded(run(3, "staggered_finalize")));
}

TEST_P(Process, AnAllocationThatFailsOnOnePeIsNullOnAll) {
  const Outcome job = run(3, "fail_on_one");
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_TRUE(said_once(job, {"PE 1:", "32 MiB", "NULL", "ulimit -f"}));
}

TEST_P(Process, AllocatingNothingInvolvesNoOtherPe) {
  EXPECT_TRUE(succeeded(run(2, "nothing_on_one")));
}

TEST_P(Process, TheHeapCostsWhatIsAllocated) {
  EXPECT_TRUE(succeeded(shell(concat("SHMEM_SYMMETRIC_SIZE=100G ", GetParam().launcher, " -n 2 ",
                                     GetParam().program, " commitment"))));
}

TEST_P(Process, ClosedStandardStreamsStayClosed) {
  EXPECT_TRUE(succeeded(run(2, "closed_streams")));
}

TEST(Job, UnknownHintsGiveHostMemory) {
  EXPECT_TRUE(succeeded(shell("$launch -n 2 $scenario unknown_hints")));
}

TEST(Job, ThreadsOfAPeTakeTurnsAtALock) {
  for (const char* transport : {"shm", "tcp"}) {
    EXPECT_TRUE(succeeded(shell(concat("TRANSOM_TRANSPORTS=", transport,
                                       " $launch -n 2 $build/tests/job/threads same_lock"))));
  }
  EXPECT_TRUE(
      refused(shell("$launch $build/tests/job/threads lock_twice"), {"shmem_set_lock", "already"}));
}

TEST(Job, ACancelledThreadEndsAfterItsCall) {
  for (const char* transport : {"shm", "tcp"}) {
    for (const char* call : {"wait", "lock", "get"}) {
      EXPECT_TRUE(succeeded(shell(concat("TRANSOM_TRANSPORTS=", transport,
                                         " $launch -n 2 $build/tests/job/threads cancel ", call))))
          << call;
    }
  }
}

TEST(Job, AKilledOneLeavesNoFile) {
  const Outcome job = shell(
      "mkdir /run/tmp; cd /run/tmp\n"
      "TMPDIR=/run/tmp $launch -n 3 $scenario one_dies 9 >/dev/null || echo ended\n"
      "find /run/tmp /dev/shm -mindepth 1");
  EXPECT_EQ(job.output, "ended\n") << job;
}

TEST(Job, EightPesOnOneCoreDoNotSpin) {
  EXPECT_TRUE(succeeded(
      shell(concat("taskset -c ", sched_getcpu(), " $launch -n 8 $scenario crowded_barriers"))));
}

}  // namespace
}  // namespace transom::test
