// The tests' own launcher and runner: a failure that they hid would make other tests pass.
#include <csignal>
#include <cstdlib>

#include "job/jobs.h"

namespace transom::test {
namespace {

TEST(Launcher, ReturnsTheFailureAndKillsTheOthers) {
  const Outcome job = shell("$launch -n 2 sleep 1000 : sh -c 'exit 3'");
  EXPECT_EQ(job.status, 3) << job;
  EXPECT_EQ(shell("$launch sh -c 'kill -USR1 $$'").status, 128 + SIGUSR1);
  EXPECT_EQ(shell("$launch -n 2 /absent").status, 127);
  EXPECT_EQ(shell("$launch -n 0 true").status, 125);
  EXPECT_EQ(shell("$launch $scenario hello : true").status, 1);
}

TEST(Launcher, KeepsItsTimeLimit) {
  const Outcome job = shell("$launch -t 1 -n 2 sleep 1000");
  EXPECT_TRUE(job.status == 124 && !job.timed_out) << job;
}

TEST(Runner, NoticesAProcessThatWasLeftBehind) {
  const Outcome job =
      run_command({.words = {"sh", "-c", "sleep 1000 &"}, .limit = std::chrono::seconds(1)});
  EXPECT_TRUE(job.timed_out) << job;
}

// These are for the test below.
TEST(DISABLED_Faulty, Fails) { ADD_FAILURE() << "as it should"; }
TEST(DISABLED_Faulty, IsKilled) { raise(SIGKILL); }
TEST(DISABLED_Faulty, Leaves) { std::_Exit(EXIT_SUCCESS); }

TEST(Runner, ATestThatEndsInAnyOtherWayThanWellFailsAndGetsItsCommand) {
  const Outcome run =
      run_command({.words = {built_path("tests/job/job_test"), "--gtest_filter=DISABLED_Faulty.*",
                             "--gtest_also_run_disabled_tests"}});
  EXPECT_EQ(run.status, 1) << run;
  EXPECT_TRUE(mentions(run.output, {"as it should", "ended with status 137"}));
  EXPECT_EQ(run.lines(R"(^\[  FAILED  \] .* ms\)$)").size(), 3U) << run;
  EXPECT_EQ(run.lines("^To run it alone: .*tests/run'? DISABLED_Faulty").size(), 3U) << run;
}

TEST(Runner, FindsATestByItsName) {
  const std::string start = "cd $build; $source/tests/run ";
  const Outcome found = shell(start + "Launcher.KeepsItsTimeLimit");
  EXPECT_TRUE(succeeded(found));
  EXPECT_EQ(found.lines(R"(^\[       OK \] Launcher.Keeps)").size(), 1U) << found;
  EXPECT_EQ(shell(start + "Launcher.Absent").status, 2);
}

TEST(SpmdMain, AFailureOnAnyPeIsShownAndFailsTheRun) {
  const std::string start = "$launch -n 3 $build/tests/job/failing_suite --gtest_filter=";
  const Outcome passing = shell(start + "*.Passes");
  EXPECT_TRUE(succeeded(passing));
  EXPECT_EQ(passing.output.find("[ RUN"), passing.output.rfind("[ RUN")) << passing;

  const Outcome expect = shell(start + "*.Expects:*.Passes");
  EXPECT_EQ(expect.status, 1) << expect;
  EXPECT_TRUE(mentions(expect.output,
                       {"Failure on PE 2", "[  FAILED  ] OnPe2.Expects", "OK ] OnPe2.Passes"}));

  const Outcome assertion = shell(start + "*.Asserts");
  EXPECT_EQ(assertion.status, 1) << assertion;
  EXPECT_TRUE(mentions(assertion.output, {"[  FAILED  ] OnPe2.Asserts"}));
}

}  // namespace
}  // namespace transom::test
