// Deaths of PEs and of the launcher on one host, in jobs that end and in jobs that survive.
#include "failure/failing_job.h"

namespace transom::test {
namespace {

class Deaths : public FailingJob {
 protected:
  // A PE that is not yet in its call would report the loss "while computing".
  void await_waits_of_all_but(const char* pe) {
    const std::string ask = concat("transom-info --ask ", processes(pe).at(0));
    std::string answer;
    const auto all_wait = [&] {
      return mentions(answer, {concat("PE ", pe, ": computing")}) &&
             !mentions(answer, {"no answer"});
    };
    for (const auto end = Clock::now() + 60s; !all_wait() && Clock::now() < end;)
      answer = execute(ask);
    EXPECT_TRUE(all_wait()) << answer;
  }

  // The victim gets the signal while the others do `activity`, and `call` reports the loss.
  void is_missed(int number, const char* call, const char* activity, const char* victim,
                 const char* exit = "") {
    start(4, concat("stay ", activity, " ", victim, " ", exit));
    if (std::string_view(call).find("computing") != std::string_view::npos) {
      let_run(300ms);
    } else {
      await_waits_of_all_but(victim);
    }
    signal(number, victim);
    fails_within(5s);
    says_once(concat(call, ": lost PE ", victim, " on localhost: ."));
  }

  void a_kill_is_missed(const char* call, const char* activity, const char* victim) {
    over("shm,tcp", [&] { is_missed(SIGKILL, call, activity, victim); });
  }

  // `groups` lacks its last argument: the microseconds after which one PE dies.
  void dies_after_each(const char* groups, std::initializer_list<int> delays) {
    over("shm,tcp", [&] {
      for (const int delay : delays) {
        start_line(0, concat("$launch ", groups, " ", delay));
        finish();
        within(8s);  // with the start of the job
        expect_lines(1, "^launch: PE . died of signal 14");
        expect(job().messages().size() <= 1, "more than one message");
      }
    });
  }

  void outlives_no_launcher(const char* wrapper) {
    execute("mount -t tmpfs tmpfs /dev/shm; mkdir files");
    start_line(4, concat("TMPDIR=$PWD/files $launch -n 4 ", wrapper, " $scenario stay orphaned 1"));
    kill_launcher();
    finish();
    no_pe_is_left();
    says_once(".*launcher");
    EXPECT_EQ(execute("find /dev/shm files -mindepth 1"), "");
  }
};

const Placement deaths("Deaths.*", {.isolated = true, .mostly_waits = true});

TEST_F(Deaths, DuringABarrier) { a_kill_is_missed("shmem_barrier_all", "barrier", "3"); }
TEST_F(Deaths, DuringAWait) { a_kill_is_missed(R"(shmem_\w*wait_until)", "wait", "1"); }
TEST_F(Deaths, WhileTheOthersCompute) { a_kill_is_missed("while computing", "compute", "2"); }
TEST_F(Deaths, OfALocksHolder) { a_kill_is_missed("shmem_set_lock", "lock", "2"); }
TEST_F(Deaths, WhileTheOthersFinalize) { a_kill_is_missed("shmem_finalize", "finalize", "1"); }
TEST_F(Deaths, OfPe0) { a_kill_is_missed("shmem_barrier_all", "barrier", "0"); }
TEST_F(Deaths, ByACrash) { is_missed(SIGSEGV, "shmem_barrier_all", "barrier", "1"); }

TEST_F(Deaths, DuringPuts) {
  set("TRANSOM_TRANSPORTS=tcp");
  is_missed(SIGKILL, "(shmem_putmem|while computing)", "put", "1");
}

TEST_F(Deaths, WhilePe0IsStopped) {
  start(5, "stay wait 3");
  signal(SIGSTOP, "0");
  signal(SIGKILL, "3");
  await(3, "^launch: PE [124] exited with status 1");
  within(5s);
  signal(SIGCONT, "0");
  fails_within(5s);
  says_once(".*lost PE 3 on localhost");
}

TEST_F(Deaths, ByAnExitWithoutFinalizing) {
  is_missed(SIGUSR1, "shmem_barrier_all", "barrier", "1", "3");
  is_missed(SIGUSR1, "shmem_barrier_all", "barrier", "1", "_exit");
  start(4, "stay barrier 1 0");
  signal(SIGUSR1, "1");
  fails_within(5s);
  says_once(R"(.*PE 1 calls shmem_finalize \(at exit\))");
}

TEST_F(Deaths, DuringInit) {
  dies_after_each("-n 2 $scenario die_starting 0 : $scenario die_starting",
                  {1, 3000, 10000, 20000, 40000, 80000});
}

TEST_F(Deaths, DuringFinalize) {
  dies_after_each("-n 3 $scenario die_finalizing", {1, 100, 300, 1000, 3000});
}

TEST_F(Deaths, AKilledLauncherLeavesNothing) { outlives_no_launcher(""); }

TEST_F(Deaths, AKilledLauncherIsSeenPastAShell) {
  outlives_no_launcher(R"(setpriv --pdeathsig clear sh -c '"$@"; exit' sh)");
}

TEST_F(Deaths, AStoppedPeIsNotDead) {
  start(3, "outlast_a_stop", "TRANSOM_TRANSPORTS=tcp TRANSOM_PEER_TIMEOUT=2");
  signal(SIGSTOP, "1");
  signal(SIGUSR1, "[0-2]");
  pause(6s);
  signal(SIGCONT, "1");
  finishes_well();
}

using ManyDeaths = FailingJob;
const Placement many_deaths("ManyDeaths.*", {.isolated = true});

TEST_F(ManyDeaths, SixtyFourPesGiveTheCauseOnce) {
  start(64, "stay barrier 37");
  signal(SIGKILL, "37");
  fails_within(5s);
  says_once(".*lost PE 37 on localhost");
  expect_lines(63, "^launch: PE [0-9]+ exited with status 1$");
}

class Survival : public FailingJob {
 protected:
  void survives_a_kill(const char* how, const char* victim) {
    over("shm,tcp", [&] {
      start(4, concat("survive ", how, " ", victim));
      signal(SIGKILL, victim);
      survived(3);
    });
  }

  void is_cut_off(const char* transports, const char* scenario, int victim) {
    over(transports, [&] {
      start(4, scenario);
      survived(3);
      expect_lines(1, concat("^transom: PE ", victim, ": .*has cut this PE off"));
      expect_lines(1, concat("^launch: PE ", victim, " exited with status 1"));
    });
  }

  void cannot_survive(const char* what, const char* call) {
    exits_with(128 + SIGKILL, concat("$launch -t 30 -n 3 $scenario overreach ", what));
    expect_lines(2, "^launch: PE [01] exited with status 1$");
    expect_lines(1, concat("^transom: PE 0: ", call, R"(: .*PE 2\b)"));
  }
};

const Placement survival("Survival.*", {.isolated = true, .mostly_waits = true});

TEST_F(Survival, OfADeath) { survives_a_kill("news", "3"); }
TEST_F(Survival, OfTheDeathOfPe0) { survives_a_kill("news", "0"); }
TEST_F(Survival, InACollective) { survives_a_kill("collective", "3"); }

TEST_F(Survival, InATransfer) {
  start(4, "survive midway 3", "TRANSOM_TRANSPORTS=tcp");
  survived(3);
}

TEST_F(Survival, OfAPeThatMissesTheDeadline) { is_cut_off("tcp", "survive deadline 3 2", 3); }
TEST_F(Survival, ByCuttingAPeOff) { is_cut_off("shm,tcp", "survive cut_off 0", 0); }

TEST_F(Survival, WhatCannotReturnAnErrorEndsTheJob) {
  over("shm,tcp", [&] {
    cannot_survive("barrier", "shmem_barrier_all");
    cannot_survive("lock", "shmem_set_lock");
  });
  cannot_survive("malloc", "shmem_malloc");
  cannot_survive("test_lock", "shmem_test_lock");
  set("TRANSOM_TRANSPORTS=tcp");
  cannot_survive("get", "shmem_long_g");
}

TEST_F(Survival, APeWithoutDescriptorsDoesNotBlameItsPeer) {
  start(8, "starve", "TRANSOM_TRANSPORTS=tcp");
  await(1, "^launch: PE 0 exited with status 1");
  signal(SIGUSR1, "[1-7]");
  survived(7);
  says_once(".*cannot connect to PE 3.*ulimit -n");
}

TEST_F(Survival, APeThatDidNotAskDoesNotSurvive) { cannot_survive("unasked", "[a-z_ ]+"); }

}  // namespace
}  // namespace transom::test
