#include "job/jobs.h"

#include <thread>

#include "base/words.h"
#include "topology/system_files.h"

namespace transom::test {
namespace {

using namespace std::chrono_literals;

constexpr int check_failed = 42;  // as in programs/check.h

Words variables() {
  return {"launch=" + launcher_path(), "scenario=" + built_path("tests/job/scenario"),
          "scenario_mpi=" + built_path("tests/job/scenario_mpi"),
          "oshrun=" + built_path("bin/oshrun"), "oshcc=" + built_path("bin/oshcc"),
          "build=" + built_path("."), "source=" + source_path("."),
          "OMPI_MCA_rmaps_base_oversubscribe=1",
          "PRTE_MCA_rmaps_default_mapping_policy=slot:oversubscribe",
          // MPI starts much faster when it need not look for fabrics.
          "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "UCX_TLS=self,sm"};
}

bool alive(std::string_view process) {
  const std::string status = read_file(concat("/proc/", process, "/status"));
  return !status.empty() && status.find("State:\tZ") == std::string::npos;
}

}  // namespace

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
