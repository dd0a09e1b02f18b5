// What helps to find a bug: the caller in a message, gdb, transom-info --ask and memory checkers.
#include <unistd.h>

#include <csignal>

#include "job/jobs.h"

namespace transom::test {
namespace {

class Debugging : public LaunchedJob {
 protected:
  Debugging() {
    // MPI starts much faster when it need not look for fabrics.
    set("OMPI_MCA_pml=ob1");
    set("OMPI_MCA_btl=self,vader");
    set("OMPI_MCA_ess_singleton_isolated=1");
  }

  // "overruns.c:9", for the line of that file which holds `text`.
  std::string place_of(const std::string& file, const std::string& text) const {
    return execute(concat("printf %s $(basename ", file, "):$(grep -nF '", text, "' $source/tests/",
                          file, " | cut -d: -f1)"));
  }

  void build(const char* flags) const {
    execute(concat("$oshcc ", flags, " $source/tests/job/programs/overruns.c"));
  }

  // The PEs may not have come that far yet, so it asks a few times.
  void answer_mentions(const std::string& process, const Words& parts) const {
    std::string answer;
    for (int tries = 0; tries < 10 && !mentions(answer, parts); ++tries) {
      answer = execute("transom-info --ask " + process);
    }
    EXPECT_TRUE(mentions(answer, parts));
  }

  std::string process_of(const char* pe) const { return concat(processes(pe).at(0)); }
};

const Placement debugging("Debugging.*", {.isolated = true, .mostly_waits = true});

TEST_F(Debugging, AnErrorNamesTheCallersLine) {
  for (const auto& [mistake, call] :
       {std::pair("atomic pe", "shmem_long_fadd"), {"comparison", "shmem_long_wait_until"}}) {
    exits_with(1, concat("$launch -n 2 $scenario misuse '", mistake, "'"));
    says_once(concat(call, ": .* \\(called at ",
                     place_of("api/misuse.c", concat("is(\"", mistake, "\")")), " in misuse_"));
  }
}

TEST_F(Debugging, AHangReportNamesTheCallersLine) {
  start(4, "late set", "TRANSOM_HANG_REPORT=0.1");
  await(1, concat("^transom: PE 0: shmem_barrier has waited .* \\(called at ",
                  place_of("failure/programs/hangs.c", "shmem_barrier(0"), " in be_late\\)"));
  signal(SIGUSR1, "[0-3]");
  finishes_well();
}

TEST_F(Debugging, AskingShowsWhatEachPeWaitsFor) {
  set("TRANSOM_TRANSPORTS=tcp");
  start(4, "late set");
  const std::string launcher = execute("grep PPid /proc/" + process_of("0") + "/status | cut -f2");
  answer_mentions(launcher, {concat("PEs 0, 2: in shmem_barrier (called at ",
                                    place_of("failure/programs/hangs.c", "shmem_barrier(0")),
                             "  PE 2 waits for the active set of PEs 0-2: PE 1 has not",
                             "PE 1: computing", "PE 3: in shmem_finalize"});
  signal(SIGUSR1, "[0-3]");
  finishes_well();
  expect(job().messages().empty(), "the job had something to say");
}

TEST_F(Debugging, AskingShowsPollingAndStoppedPes) {
  start(4, "late test");
  signal(SIGSTOP, "2");
  answer_mentions(process_of("1"),
                  {"PE 0: in shmem_long_test", "PE 0 waits for awaited_flag", "PE 2: no answer"});
  signal(SIGCONT, "2");
  signal(SIGUSR1, "[0-3]");
  finishes_well();
}

// One after another, the looks at a PE that computes would take longer than an asker waits.
TEST_F(Debugging, SeveralMayAskAtOnce) {
  start(4, "late barrier");
  const std::string six =
      concat("for _ in 1 2 3 4 5 6; do transom-info --ask ", process_of("0"), " & done; wait");
  EXPECT_EQ(execute("(" + six + ") | grep -c '^PEs .*1.*: computing'"), "6\n");
  signal(SIGUSR1, "[0-3]");
  finishes_well();
}

TEST_F(Debugging, AskingNeedsAJob) {
  exits_with(1, concat("transom-info --ask ", getpid()));
  expect_lines(1, "neither process [0-9]+ nor any below it is a PE");
  exits_with(2, "transom-info --ask someone");
  expect_lines(1, "--ask takes one process id");
}

using DebuggingAsRoot = Debugging;
const Placement debugging_as_root("DebuggingAsRoot.*",
                                  {.isolated = true, .mostly_waits = true, .obstacle = [] {
                                     return std::string(
                                         geteuid() == 0 ? "" : "changing user takes root");
                                   }});

TEST_F(DebuggingAsRoot, AJobTellsAnotherUserNothing) {
  start(4, "late barrier");
  const std::string ask = R"(
import os, socket, sys
for user in (0, 65534):
    os.seteuid(user)
    with socket.socket(socket.AF_UNIX) as asker:
        asker.connect("\0transom-ask-" + sys.argv[1])
        print(len(asker.recv(1))))";
  EXPECT_EQ(execute(concat("python3 -c '", ask, "' ", process_of("0"))), "1\n0\n");
  signal(SIGUSR1, "[0-3]");
  finishes_well();
}

// These programs are built as a user's are, against a library without a sanitizer.
#ifndef SANITIZED
TEST_F(Debugging, WithoutDebuggingDataAnErrorNamesAFunctionOrAFile) {
  build("-O1");
  fails("./a.out pe");
  says_once("shmem_long_p: .* \\(called at put_too_far\\+0x[0-9a-f]+ in a.out\\)$");
  execute("strip a.out");
  fails("./a.out pe");
  says_once("shmem_long_p: .* \\(called at a.out\\+0x[0-9a-f]+\\)$");
}

TEST_F(Debugging, GdbStopsInTheFaultyCall) {
  build("-g");
  succeeds(
      "gdb -nx -batch -iex 'set auto-solib-add off' -ex run -ex 'sharedlibrary libc.so' "
      "-ex 'sharedlibrary libtransom' -ex backtrace --args ./a.out pe");
  expect_lines(1, "^transom: stopping in the debugger: shmem_long_p: PE 1 is out of range");
  expect_lines(1, concat("^#[0-9]+ .* put_too_far .*",
                         place_of("job/programs/overruns.c", "shmem_long_p(word")));
  succeeds("SHMEM_SYMMETRIC_SIZE=abc gdb -nx -batch -iex 'set auto-solib-add off' -ex run ./a.out");
  expect_lines(1, "^transom: stopping in the debugger: shmem_init: SHMEM_SYMMETRIC_SIZE");
  expect_lines(1, "received signal SIGTRAP");
}

TEST_F(Debugging, AddressSanitizerSeesOverrunsAndFreedBlocks) {
  build("-g -fsanitize=address");
  set("ASAN_OPTIONS=detect_leaks=0:symbolize=0");
  succeeds("TRANSOM_TRANSPORTS=tcp $oshrun -n 2 ./a.out none");
  expect_lines(2, "^the word is 0");
  for (const char* mistake : {"past", "freed", "shrunk", "counter", "signal"}) {
    fails(concat("./a.out ", mistake));
    expect_lines(1, "^WRITE of size 8");
  }
  for (const char* mistake : {"put", "get"}) {
    fails(concat("./a.out ", mistake));
    says_once("shmem_long_(p|get): dest .* lies in no live block");
  }
}

TEST_F(Debugging, ThreadSanitizerReportsOnlyTheProgramsOwnRace) {
  execute("$oshcc -g -fsanitize=thread -pthread $source/tests/job/programs/threads_in_turn.c");
  set("TSAN_OPTIONS=atexit_sleep_ms=0");
  for (const char* setting : {"TRANSPORTS=shm", "TRANSPORTS=tcp", "ORDERING=weakest"}) {
    succeeds(concat("TRANSOM_", setting, " $oshrun -n 2 setarch -R ./a.out"));
    expect_lines(2, "^the sum is 9");
    expect_lines(0, "ThreadSanitizer");
  }
  succeeds("GLOBAL_EXIT=1 setarch -R ./a.out");
  fails("setarch -R ./a.out race");
  expect_lines(1, "Location is global 'unguarded'");
}

// Only one PE is under Valgrind, and both must still lay out their heaps alike.
TEST_F(Debugging, ValgrindSeesOverrunsAndFreedBlocks) {
  succeeds(
      "HWLOC_COMPONENTS=-x86 $launch valgrind -q $scenario stray_accesses : $scenario "
      "stray_accesses");
  expect_lines(2, "Invalid ");
  expect_lines(1, "is 0 bytes after a block of size 64 alloc");
  expect_lines(1, "is 8 bytes inside a block of size 64 free");
}
#endif

}  // namespace
}  // namespace transom::test
