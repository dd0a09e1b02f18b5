// The launcher's command line.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <vector>

namespace transom::launch {

inline constexpr const char* usage =
    R"(usage: launch [-t SECONDS] [-f kill|wait] [-H HOST,...] GROUP [: GROUP]...
  GROUP is [-n COUNT] [-e NAME=VALUE]... PROGRAM [ARGUMENT]...

Starts PEs that are linked with the tests' bootstrap, and returns the job's status. When one PE
fails, or exits without finalizing, it kills the others.
  -t  kill the job after this long and return 124 (default 600)
  -f  with wait, leave the others running: tell how each PE ends, and return the first failure's
      status after the last. An abort still ends the job, as does an exchange that cannot finish
  -H  run PE k in the k-th of these network namespaces, as `ip netns` names them, and under that
      host name; the list repeats, so h1,h2 is cyclic placement and h1,h1,h2,h2 is by blocks
  -n  how many PEs run this program (default 1)
  -e  set a variable for this group only
)";

struct Process {
  std::vector<std::string> command;
  std::vector<std::string> variables;
  std::string host;  // empty: here
};

struct Plan {
  std::vector<Process> processes;  // by rank
  std::chrono::seconds limit{600};
  bool spares_survivors = false;
};

// Throws if they make no sense.
Plan read_plan(std::span<char* const> arguments);

}  // namespace transom::launch
