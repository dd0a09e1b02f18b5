// The tests' own launcher and runner: a failure that they hid would make other tests pass.
#include <csignal>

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
