// Runs a command, usually a whole job, and reports what its user would see.
//
//   const Outcome job = run_command({.words = {launcher_path(), "-n", "2", program},
//                                    .variables = {"TRANSOM_STATS=1"}});
//   EXPECT_EQ(job.status, 0) << job;
//   EXPECT_GT(job.counter(1, "tcp_bytes"), 0);
#pragma once

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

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
};

Outcome run_command(const Command& command);

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// Absolute paths, from ones relative to the top of the build tree or of the sources.
std::string built_path(std::string_view path);
std::string source_path(std::string_view path);

inline std::string launcher_path() { return built_path("tests/support/launch"); }

}  // namespace transom::test
