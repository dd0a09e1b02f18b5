// Tests that launch jobs. A job is a line of bash, in which these name programs:
//   $launch $scenario          the tests' launcher, and the scenarios linked for it
//   $oshrun $scenario_mpi      MPI's launcher, and the scenarios linked against the library
//   $oshcc $build $source      the compiler, and the tops of the two trees
//
// Each test is a process of its own, in the place that places.h gives it.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "job/places.h"
#include "support/command.h"
#include "support/scratch.h"
#include "support/text_checks.h"

namespace transom::test {

// Runs one job at a time, in a scratch directory and with the build's bin/ on the path. All checks
// are of the latest job. One that the rest of a test cannot do without throws.
//
//   start(4, "stay barrier 3");
//   signal(SIGKILL, "3");
//   fails_within(5s);
//   says_once("shmem_barrier_all: lost PE 3");
//
// Patterns are extended regular expressions. `pes` is a pattern for the numbers of PEs.
class LaunchedJob : public testing::Test {
 protected:
  using Clock = std::chrono::steady_clock;
  using Duration = std::chrono::milliseconds;

  LaunchedJob();
  void TearDown() override;

  // NAME=VALUE for the jobs from here on. A fixture may set `launch`, to give it options.
  void set(const std::string& variable);
  void unset(const std::string& name);
  // Does `action` once with each of a list such as "shm,tcp" as TRANSOM_TRANSPORTS.
  void over(std::string_view transports, const std::function<void()>& action);

  // These run a job to its end.
  void exits_with(int status, const std::string& line);
  void succeeds(const std::string& line) { exits_with(0, line); }
  void fails(const std::string& line);  // with any status, which is the launcher's to choose

  // These start a job, and return when `pes` PEs have announced themselves.
  void start_line(size_t pes, const std::string& line);
  void start(size_t pes, const std::string& scenario, const std::string& settings = "");

  // These act on a job, and start the clock of within(). `host` is K of test-hosts' hK.
  void signal(int number, const std::string& pes);
  void kill_launcher();
  void cut(int host);      // the link goes down
  void silence(int host);  // the link stays up, and carries nothing
  void mark_time();
  void mend(int host);

  void await(size_t count, const std::string& pattern);
  void pause(Duration time);
  // The same, but longer on a loaded machine, so that the PEs get as far as on an idle one.
  void let_run(Duration time);
  // Waits for the launcher, and returns its status.
  int finish();
  void finishes_well();

  // No more than `timeout` and `grace` have passed. The grace is for work, so it stretches by as
  // much as other programs have slowed the job, up to four times.
  void within(Duration grace, Duration timeout = {});
  void fails_within(Duration grace, Duration timeout = {});
  void no_pe_is_left();

  const Outcome& job() const { return job_->outcome(); }
  std::vector<pid_t> processes(const std::string& pes) const;
  void expect(bool holds, const std::string& otherwise) const;
  void expect_lines(size_t count, const std::string& pattern) const;
  void expect_some_line(const std::string& pattern) const;
  // The library printed one message, and this is what follows its "transom: PE 3: ".
  void says_once(const std::string& pattern) const;

  // For lines that are not jobs but prepare for one. execute() returns what it printed.
  Command command(const std::string& line) const;
  std::string execute(const std::string& line) const;
  void afterwards(const std::string& line) { undoing_ = line + "\n" + undoing_; }

  const Scratch scratch;

 private:
  void launch(const std::string& line);
  void watch();
  double slowdown() const;
  std::string transcript() const;

  Words variables_;
  std::string undoing_;
  std::string line_;
  std::optional<RunningCommand> job_;
  std::vector<pid_t> announced_;
  Clock::time_point marked_;
  Clock::time_point sampled_;
  double load_sum_ = 0;
  int load_samples_ = 0;
};

// For a script that rearranges its machine: it gets a network, a /dev/shm and a /run of its own.
Outcome shell(const std::string& script);

// The same, on the hosts h1 and h2 of contrib/lab/test-hosts.
Outcome shell_on_two_hosts(const std::string& script);

// Status 0, and no message from the library.
testing::AssertionResult succeeded(const Outcome& job);

// The library printed exactly one message, and it mentions all of `parts`.
testing::AssertionResult said_once(const Outcome& job, const Words& parts);

// That, and the job ended by itself with a failure.
testing::AssertionResult refused(const Outcome& job, const Words& parts);

// `count` PEs printed their process ids, and all of them end.
testing::AssertionResult no_survivors(const Outcome& job, size_t count);

}  // namespace transom::test
