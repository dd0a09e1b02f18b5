#include "job/jobs.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>

#include "base/words.h"
#include "topology/system_files.h"

namespace transom::test {
namespace {

using namespace std::chrono_literals;

constexpr int check_failed = 42;  // as in programs/check.h

Words job_variables() {
  return {"launch=" + launcher_path(),
          "scenario=" + built_path("tests/job/scenario"),
          "scenario_mpi=" + built_path("tests/job/scenario_mpi"),
          "oshrun=" + built_path("bin/oshrun"),
          "oshcc=" + built_path("bin/oshcc"),
          "build=" + built_path("."),
          "source=" + source_path("."),
          "OMPI_MCA_rmaps_base_oversubscribe=1",
          "PRTE_MCA_rmaps_default_mapping_policy=slot:oversubscribe",
          "OMPI_ALLOW_RUN_AS_ROOT=1",
          "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"};
}

Words variables() {
  Words all = job_variables();
  // MPI starts much faster when it need not look for fabrics.
  all.insert(all.end(), {"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "UCX_TLS=self,sm"});
  return all;
}

bool alive(std::string_view process) {
  const std::string status = read_file(concat("/proc/", process, "/status"));
  return !status.empty() && status.find("State:\tZ") == std::string::npos;
}

bool has_stopped(pid_t process) {
  std::error_code gone;
  for (const auto& task :
       std::filesystem::directory_iterator(concat("/proc/", process, "/task"), gone)) {
    const std::string state = read_file(task.path() / "stat");
    if (state.find(") T ") == state.npos && state.find(") Z ") == state.npos) return false;
  }
  return true;
}

// By how much the threads of other programs slow a thread of the job at this moment.
double current_load(const std::vector<pid_t>& job) {
  const std::string loads = read_file("/proc/loadavg");
  const auto fields = split(loads, " ");
  // The count includes this thread, which stands for the one that is slowed.
  auto runnable =
      static_cast<double>(fields.size() > 3 ? leading_number(fields[3]).value_or(1) : 1);
  for (const pid_t process : job) {
    if (read_file(concat("/proc/", process, "/stat")).find(") R ") != std::string::npos) --runnable;
  }
  return std::clamp(runnable / static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN)), 1.0, 4.0);
}

}  // namespace

LaunchedJob::LaunchedJob() : variables_(job_variables()) {
  std::filesystem::current_path(scratch.path());
  const char* path = std::getenv("PATH");
  set(concat("PATH=", built_path("bin"), ":", path != nullptr ? path : "/usr/bin:/bin"));
  // Open MPI removes its directory there when a job ends, even if another is about to use it.
  set("TMPDIR=" + scratch.path());
  // Programs must find the library as a user's do.
  unsetenv("LD_LIBRARY_PATH");
  // Some tests make a PE crash.
  const rlimit no_cores{};
  setrlimit(RLIMIT_CORE, &no_cores);
}

void LaunchedJob::TearDown() {
  job_.reset();
  if (!undoing_.empty()) execute(undoing_);
}

void LaunchedJob::set(const std::string& variable) {
  unset(variable.substr(0, variable.find('=')));
  variables_.push_back(variable);
}

void LaunchedJob::unset(const std::string& name) {
  std::erase_if(variables_, [&](const std::string& old) { return old.starts_with(name + "="); });
}

void LaunchedJob::over(std::string_view transports, const std::function<void()>& action) {
  const Words before = variables_;
  for (const std::string_view transport : split(transports, ",")) {
    set(concat("TRANSOM_TRANSPORTS=", transport));
    action();
  }
  variables_ = before;
}

Command LaunchedJob::command(const std::string& line) const {
  return {.words = {"bash", "-ec", line}, .variables = variables_, .limit = 300s};
}

std::string LaunchedJob::execute(const std::string& line) const {
  Outcome outcome = run_command(command(line));
  if (outcome.status != 0) fail(line, "\n", testing::PrintToString(outcome));
  return std::move(outcome.output);
}

// With exec, the process that is started is the launcher itself.
void LaunchedJob::launch(const std::string& line) {
  line_.clear();
  for (const std::string& variable : variables_) {
    if (variable.starts_with("TRANSOM_")) line_ += variable + " ";
  }
  line_ += line;
  announced_.clear();
  job_.emplace(command("exec env " + line));
  mark_time();
}

void LaunchedJob::exits_with(int status, const std::string& line) {
  launch(line);
  expect(job_->finish().status == status, concat("the status is not ", status));
}

void LaunchedJob::fails(const std::string& line) {
  launch(line);
  const int status = job_->finish().status;
  expect(status != 0 && status != 124, "the job did not fail by itself");
}

void LaunchedJob::start_line(size_t pes, const std::string& line) {
  launch(line);
  await(pes, "^PE [0-9]+ is process");
  announced_ = processes("[0-9]+");
}

void LaunchedJob::start(size_t pes, const std::string& scenario, const std::string& settings) {
  start_line(pes, concat(settings, " $launch -n ", pes, " $scenario ", scenario));
}

std::vector<pid_t> LaunchedJob::processes(const std::string& pes) const {
  std::vector<pid_t> found;
  for (const std::string& line : job().lines("^PE (" + pes + ") is process [0-9]+$")) {
    found.push_back(std::stoi(line.substr(line.rfind(' '))));
  }
  return found;
}

void LaunchedJob::signal(int number, const std::string& pes) {
  mark_time();
  // The first signal may let other PEs finish before they get theirs.
  bool reached = false;
  for (const pid_t process : processes(pes)) reached |= kill(process, number) == 0;
  if (!reached) fail("there is no PE ", pes, " to signal", transcript());
  if (number != SIGSTOP) return;
  // kill() returns before the process has stopped, and until then its progress thread answers.
  for (const pid_t process : processes(pes)) {
    while (!has_stopped(process) && !job_->is_overdue()) job_->collect(5ms);
  }
}

void LaunchedJob::kill_launcher() {
  mark_time();
  kill(job_->process(), SIGKILL);
}

void LaunchedJob::cut(int host) {
  execute(concat("ip link set port", host, " down"));
  mark_time();
}

void LaunchedJob::silence(int host) {
  execute(concat("ip link set port", host, " nomaster"));
  mark_time();
}

void LaunchedJob::mend(int host) {
  execute(concat("ip link set port", host, " master bridge0 up"));
}

void LaunchedJob::mark_time() {
  marked_ = Clock::now();
  sampled_ = {};
  load_sum_ = 0;
  load_samples_ = 0;
}

// Every wait goes through here, so that the job's output is read and the load is sampled. It does
// little, because in a guest the time that it takes is taken from the job.
void LaunchedJob::watch() {
  job_->collect(100ms);
  if (Clock::now() < sampled_ + 250ms) return;
  sampled_ = Clock::now();
  load_sum_ += current_load(announced_);
  ++load_samples_;
}

double LaunchedJob::slowdown() const { return load_samples_ == 0 ? 1 : load_sum_ / load_samples_; }

void LaunchedJob::await(size_t count, const std::string& pattern) {
  const auto printed = [&] { return job().output.size() + job().errors.size(); };
  while (job().lines(pattern).size() < count) {
    for (const size_t seen = printed(); printed() == seen; watch()) {
      if (job_->is_done() || job_->is_overdue()) {
        fail("no ", count, " lines came that match: ", pattern, transcript());
      }
    }
  }
}

void LaunchedJob::pause(Duration time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) watch();
}

void LaunchedJob::let_run(Duration time) {
  for (const auto begin = Clock::now(); Clock::now() - begin < time * slowdown();) watch();
}

int LaunchedJob::finish() {
  while (!job_->has_ended() && !job_->is_overdue()) watch();
  if (!job_->has_ended() || job().status == 124) fail("the job hung", transcript());
  return job().status;
}

void LaunchedJob::finishes_well() { expect(finish() == 0, "the job failed"); }

void LaunchedJob::within(Duration grace, Duration timeout) {
  const auto taken = std::chrono::duration_cast<Duration>(Clock::now() - marked_);
  const auto allowed = timeout + std::chrono::duration_cast<Duration>(grace * slowdown());
  if (taken <= allowed) return;
  fail("that took ", taken.count(), " ms, and ", allowed.count(), " are allowed", transcript());
}

void LaunchedJob::fails_within(Duration grace, Duration timeout) {
  expect(finish() != 0, "the job succeeded");
  within(grace, timeout);
  expect_lines(0, "^launch: PE [0-9]+ finished|: failed: ");
}

void LaunchedJob::no_pe_is_left() {
  for (const pid_t process : processes("[0-9]+")) {
    while (alive(std::to_string(process))) {
      within(5s);
      watch();
    }
  }
  job_->collect(0ms);
}

std::string LaunchedJob::transcript() const {
  return concat("\n$ ", line_, job_->has_ended() ? "\n" : "\nstill running, so no ",
                testing::PrintToString(job()));
}

void LaunchedJob::expect(bool holds, const std::string& otherwise) const {
  if (!holds) ADD_FAILURE() << otherwise << transcript();
}

void LaunchedJob::expect_lines(size_t count, const std::string& pattern) const {
  const size_t found = job().lines(pattern).size();
  expect(found == count, concat(found, " lines, not ", count, ", match: ", pattern));
}

void LaunchedJob::expect_some_line(const std::string& pattern) const {
  expect(!job().lines(pattern).empty(), "no line matches: " + pattern);
}

void LaunchedJob::says_once(const std::string& pattern) const {
  expect(job().messages().size() == 1, "the job did not leave exactly one message");
  expect_lines(1, "^transom: PE [0-9]+: " + pattern);
}

Outcome shell(const std::string& script) {
  return run_command(
      {.words = {source_path("contrib/lab/isolate"), "bash", "-ec",
                 "mount -t tmpfs -o size=64m tmpfs /dev/shm; mount -t tmpfs tmpfs /run\n" + script},
       .variables = variables()});
}

Outcome shell_on_two_hosts(const std::string& script) {
  return run_command({.words = {source_path("contrib/lab/test-hosts"), "2", "set -e\n" + script},
                      .variables = variables()});
}

testing::AssertionResult succeeded(const Outcome& job) {
  return testing::AssertionResult(job.status == 0 && job.messages().empty()) << job;
}

testing::AssertionResult said_once(const Outcome& job, const Words& parts) {
  const Words messages = job.messages();
  if (messages.size() != 1) {
    return testing::AssertionFailure() << messages.size() << " messages; " << job;
  }
  return mentions(messages[0], parts);
}

testing::AssertionResult refused(const Outcome& job, const Words& parts) {
  if (job.status == 0 || job.status == check_failed || job.timed_out) {
    return testing::AssertionFailure() << job;
  }
  return said_once(job, parts);
}

testing::AssertionResult no_survivors(const Outcome& job, size_t count) {
  constexpr std::string_view label = "process ";
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  size_t found = 0;
  for (const std::string_view line : split(job.output, "\r\n")) {
    if (!line.starts_with(label)) continue;
    ++found;
    while (alive(line.substr(label.size()))) {
      if (std::chrono::steady_clock::now() > deadline) {
        return testing::AssertionFailure() << line << " is still running; " << job;
      }
      std::this_thread::sleep_for(10ms);
    }
  }
  return testing::AssertionResult(found == count) << found << " processes; " << job;
}

}  // namespace transom::test
