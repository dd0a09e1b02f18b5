// Failures under the MPI's own launcher, between two hosts.
#include "failure/failing_job.h"

namespace transom::test {
namespace {

class MpiLauncher : public FailingJob {
 protected:
  MpiLauncher() { set("TRANSOM_TRANSPORTS=shm,tcp"); }

  // What docs/faults.md gives to leave the survivors running.
  std::string sparing(const char* program) const {
    const auto prints = [&](const char* line, const char* text) {
      return run_command(command(line)).output.find(text) != std::string::npos;
    };
    const char* options =
        prints("oshrun --version", "MPICH") ? "-disable-auto-cleanup"
        : prints("oshrun -n 1 --version", ") 5.")
            ? "--runtime-options error-nonzero-status=false"
            : "--mca orte_allowed_exit_without_sync 1 --mca orte_abort_on_non_zero_status 0";
    return concat("oshrun -host h1:2,h2:2 ", options,
                  R"( -n 4 sh -c 'trap "" USR1; "$@"; exit' sh )", program);
  }

  void outlives_no_launcher(size_t pes, const char* options) {
    start_line(pes, concat("oshrun ", options, " -n ", pes, " $scenario_mpi stay wait 0"));
    kill_launcher();
    finish();
    no_pe_is_left();
  }
};

const Placement mpi_launcher("MpiLauncher.*", {.hosts = 2, .mostly_waits = true});

TEST_F(MpiLauncher, ADeathEndsTheJob) {
  start_line(4, "oshrun -host h1:2,h2:2 -n 4 $scenario_mpi stay barrier 3");
  signal(SIGKILL, "3");
  fails_within(5s);
  no_pe_is_left();
  // The launcher may be quicker than the other PEs.
  expect_some_line(
      concat("lost PE 3 on h2|rank 3 .* on node h2|PID ", processes("3").at(0), " RUNNING AT h2"));
}

TEST_F(MpiLauncher, OneThatWaitsLetsTheCauseOut) {
  start_line(4, sparing("$scenario_mpi stay barrier 3"));
  signal(SIGKILL, "3");
  finish();
  within(5s);
  no_pe_is_left();
  says_once(".*lost PE 3 on h2: .");
}

TEST_F(MpiLauncher, ReturnsAfterACut) {
  start_line(4, "TRANSOM_PEER_TIMEOUT=2 oshrun -host h1:2,h2:2 -n 4 $scenario_mpi stay get 3");
  cut(2);
  fails_within(28s, 2s);
  expect_some_line("^transom: .*PE [23] on h2");
}

TEST_F(MpiLauncher, AKilledOneLeavesNoPe) { outlives_no_launcher(4, "-host h1:2,h2:2"); }
TEST_F(MpiLauncher, AKilledOneLeavesNoSinglePe) { outlives_no_launcher(1, ""); }

TEST_F(MpiLauncher, TheKeyValueStoreOutlivesAPe) {
  succeeds(
      "oshcc -std=c11 -Wall -Wextra -pedantic -Werror $source/examples/key_value.c -o example");
  start_line(0, sparing("./example"));
  finish();
  expect_lines(3, "^PE [012] read 64 keys, 0 wrong, with 1 PE lost");
}

}  // namespace
}  // namespace transom::test
