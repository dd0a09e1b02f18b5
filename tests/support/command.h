// Runs a command, usually a whole job, and reports what its user would see.
//
//   const Outcome job = run_command({.words = {launcher_path(), "-n", "2", program},
//                                    .variables = {"TRANSOM_STATS=1"}});
//   EXPECT_EQ(job.status, 0) << job;
//   EXPECT_GT(job.counter(1, "tcp_bytes"), 0);
#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "base/owned.h"

namespace transom::test {

struct Command {
  std::vector<std::string> words;
  // NAME=VALUE, added to this process's environment less its TRANSOM_, SHMEM_ and SMA_ variables.
  std::vector<std::string> variables{};
  std::chrono::seconds limit{120};
};

struct Outcome {
  // As a shell gives it, so 128 + N for signal N.
  int status = 0;
  // The command, or a process that it left behind, was still running at the limit and was killed.
  // The status is then 124.
  bool timed_out = false;
  std::string output;
  std::string errors;

  // A counter that TRANSOM_STATS=1 printed. Throws if that PE printed no such counter.
  uint64_t counter(int pe, std::string_view name) const;

  // The lines of stderr that start with "transom: ", other than those of counters.
  std::vector<std::string> messages() const;

  // The lines of either stream in which an extended regular expression finds a match, as grep -E.
  std::vector<std::string> lines(const std::string& pattern) const;
};

// A command in the background. The destructor ends whatever is left of it.
class RunningCommand : Immovable {
 public:
  explicit RunningCommand(const Command& command);
  ~RunningCommand();

  pid_t process() const { return process_; }

  // What it has printed up to the last collect(), and its status once that has seen it end.
  const Outcome& outcome() const { return outcome_; }
  bool has_ended() const { return ended_; }
  bool is_overdue() const { return std::chrono::steady_clock::now() >= deadline_; }

  // It has ended, and so has every process that could still print.
  bool is_done() const { return ended_ && !streams_[0] && !streams_[1]; }

  // Takes in all that has been printed. Waits at most `patience` for there to be something.
  void collect(std::chrono::milliseconds patience);

  // Waits until it is done, or ends it at the command's limit.
  const Outcome& finish();

 private:
  bool read_some(std::chrono::milliseconds patience);
  void terminate();

  std::chrono::steady_clock::time_point deadline_;
  std::array<Descriptor, 2> streams_;
  pid_t process_ = 0;
  bool ended_ = false;
  Outcome outcome_;
};

// Commands have process groups of their own, which Ctrl-C does not reach. After this call, SIGINT
// and SIGTERM end them too.
void pass_signals_to_commands();

Outcome run_command(const Command& command);

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// Absolute paths, from ones relative to the top of the build tree or of the sources. The build
// tree is found from this program's own path, so that contrib/gpu-bundle can move it.
std::string built_path(std::string_view path);
std::string source_path(std::string_view path);

inline std::string launcher_path() { return built_path("tests/support/launch"); }

}  // namespace transom::test
