// The reports of a PE that has waited for long.
#include "failure/failing_job.h"

namespace transom::test {
namespace {

class HangReports : public FailingJob {
 protected:
  // PE 0 reports once that `call` waits for `what`. If PE 2 is punctual too, PE 0 starts to wait
  // only after PE 2's report, so that it cannot take that PE for late.
  void reports(const char* kind, const char* call, const char* what) {
    const std::string report = concat("^transom: PE 0: ", call, " has waited 0.3 s for ", what);
    const bool follows_pe_2 = std::string_view(kind).ends_with(" last");
    start(4, concat("late ", kind), "TRANSOM_HANG_REPORT=0.3");
    if (follows_pe_2) {
      await(1, concat("^transom: PE 2: ", call, " has waited"));
      signal(SIGUSR1, "0");
    }
    await(1, report);
    pause(700ms);
    expect_lines(1, report);
    signal(SIGUSR1, "[0-3]");
    finishes_well();
  }

  void each_transport_reports(const char* kind, const char* call, const char* what) {
    over("shm,tcp", [&] { reports(kind, call, what); });
  }
};

const Placement hang_reports("HangReports.*", {.isolated = true, .mostly_waits = true});

TEST_F(HangReports, OfABarrier) {
  each_transport_reports("barrier last", "shmem_barrier_all", R"(.*SHMEM_TEAM_WORLD.*PEs 1, 3\b)");
}

TEST_F(HangReports, OfATeam) {
  each_transport_reports("team", "shmem_long_sum_reduce", "the team of PEs 0, 2: PE 2 has not");
}

TEST_F(HangReports, OfALargeReduction) {
  each_transport_reports("large last", "shmem_long_sum_reduce", ".*: PEs 1, 3 have not");
}

TEST_F(HangReports, OfAnActiveSet) {
  each_transport_reports("set last", "shmem_barrier", ".*: PE 1 has not");
}

TEST_F(HangReports, OfAVariable) {
  reports("global", R"(shmem_\w*wait_until)", ".*awaited_flag.*77.*5");
}

TEST_F(HangReports, OfAHeapBlock) { reports("heap", R"(shmem_\w*wait_until)", ".*heap.*77.*6"); }

TEST_F(HangReports, OfALock) {
  each_transport_reports("lock", "shmem_set_lock", R"(.*contested_lock.*PE 2\b)");
}

TEST_F(HangReports, OfALoopOfTests) { reports("test", "shmem_long_test", ".*awaited_flag.*77.*5"); }

TEST_F(HangReports, OfALoopOfFetches) {
  each_transport_reports("fetch", "shmem_long_atomic_fetch", ".*awaited_flag.* PE 1 .*5");
}

TEST_F(HangReports, OfAStart) {
  const char* report = "^transom: PE 0: shmem_init has waited 0.5 s for the other PEs";
  start_line(1, "TRANSOM_HANG_REPORT=500ms $launch -n 3 $scenario late : $scenario late init");
  await(1, report);
  pause(1500ms);
  signal(SIGUSR1, "3");
  finishes_well();
  expect_lines(1, report);
}

TEST_F(HangReports, OfAStoppedPe) {
  set("TRANSOM_TRANSPORTS=tcp");
  start(4, "late transfer", "TRANSOM_HANG_REPORT=0.3");
  signal(SIGSTOP, "2");
  signal(SIGUSR1, "0");
  await(1, R"(^transom: PE 0: shmem_long_g has waited 0.3 s for .*PE 2\b)");
  signal(SIGCONT, "2");
  finishes_well();

  start(4, "late barrier last", "TRANSOM_HANG_REPORT=1");
  signal(SIGSTOP, "3");
  signal(SIGUSR1, "0");
  await(1, "^transom: PE 0: shmem_barrier_all has waited .*PE 3 .*answer");
  signal(SIGCONT, "3");
  signal(SIGUSR1, "[0-3]");
  finishes_well();
}

// The program has left that call long before a thread of the library starts its transfer.
TEST_F(HangReports, OfAPutThatTheWeakestOrderingHeld) {
  set("TRANSOM_TRANSPORTS=tcp");
  start(4, "late held", "TRANSOM_HANG_REPORT=0.3 TRANSOM_ORDERING=weakest");
  signal(SIGSTOP, "2");
  signal(SIGUSR1, "0");
  await(1, R"(^transom: PE 0: shmem_long_put has waited .*PE 2\b.*called at hangs.c:)");
  signal(SIGCONT, "2");
  finishes_well();
}

TEST_F(HangReports, NoneOfAShortWait) {
  start(4, "late barrier");
  pause(1s);
  signal(SIGUSR1, "[0-3]");
  finishes_well();
  expect(job().messages().empty(), "the job had something to say");
}

using ManyHangReports = FailingJob;
const Placement many_hang_reports("ManyHangReports.*", {.isolated = true});

TEST_F(ManyHangReports, TakeAFewLines) {
  start(32, "late crowd", "TRANSOM_HANG_REPORT=3");
  await(1, "further PEs that wait in it do not report");
  await(4, "PE 1 has not arrived");
  let_run(1s);
  signal(SIGUSR1, "1");
  finishes_well();
  expect_lines(5, "^transom: PE [0-9]+: shmem_sync_all has waited");
  expect_lines(4, "PE 1 has not arrived");
}

}  // namespace
}  // namespace transom::test
