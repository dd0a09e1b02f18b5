// Failures between the hosts h1 to h3, over TCP and over Soft-RoCE.
#include <sys/prctl.h>

#include <iostream>

#include "failure/failing_job.h"

namespace transom::test {
namespace {

class ThreeHosts : public FailingJob {
 protected:
  explicit ThreeHosts(bool verbs) : timeout(verbs ? 4s : 2s) {
    set(concat("TRANSOM_PEER_TIMEOUT=", timeout.count()));
    set(verbs ? "TRANSOM_TRANSPORTS=verbs" : "TRANSOM_TRANSPORTS=shm,tcp");
    set(concat("launch=", verbs ? "nice -n 19 " : "", sparing_launcher(), " -H h1,h2,h3"));
    if (!verbs) return;
    set("TRANSOM_ZERO_COPY_THRESHOLD=16K");
    set("HWLOC_PLUGINS_PATH=/dev/null");  // the guest takes seconds to load them
    // Without this and the nice value, PEs that only wait would starve the software device.
    prctl(PR_SET_TIMERSLACK, 10'000'000UL);
  }

  // Neither side can tell the other that it has reported, so each gives its own view.
  void is_silenced(const char* activity) {
    afterwards("ip link set port3 master bridge0 up");
    start(3, concat("stay ", activity, " 2"));
    silence(3);
    fails_within(5s, timeout);
    expect_lines(1, "^transom: PE [01]: .*lost PE 2 on h3: .");
    expect_lines(1, "^transom: PE 2: .*lost PE [01] on h[12]: .");
    expect_lines(3, "^launch: PE . exited with status 1$");
  }

  void campaign(const char* arguments) {
    succeeds(concat("env -C $build $source/tests/failure/campaign ", arguments));
    std::cout << job().output;
  }

  const std::chrono::seconds timeout;
};

class Links : public ThreeHosts, public testing::WithParamInterface<std::string> {
 protected:
  Links() : ThreeHosts(GetParam() == "verbs") {}
};

INSTANTIATE_TEST_SUITE_P(Over, Links, testing::Values("tcp", "verbs"),
                         [](const auto& each) { return each.param; });
const Placement over_tcp("Over/Links.*/tcp", {.part = "hosts", .hosts = 3, .mostly_waits = true});
const Placement over_verbs("Over/Links.*/verbs", {.part = "verbs-hosts"});

TEST_P(Links, ASilentHostWithDataUnderWay) { is_silenced("put"); }

TEST_P(Links, AnOutageWithDataUnderWayIsNoFailure) {
  afterwards("ip link set port3 master bridge0 up");
  start(3, "stay put 2", "TRANSOM_PEER_TIMEOUT=6");
  pause(3s);  // so that the NICs are connected
  silence(3);
  pause(3s);
  mend(3);
  pause(6s);
  expect_lines(0, "^transom: ");
  signal(SIGKILL, "2");
  fails_within(5s);
}

TEST_P(Links, AStoppedPeIsNotASilentHost) {
  start(3, "outlast_a_stop");
  signal(SIGSTOP, "1");
  signal(SIGUSR1, "[0-2]");
  pause(timeout + 3s);
  signal(SIGCONT, "1");
  finishes_well();
}

TEST_P(Links, SurvivalOfAPeThatMissesTheDeadline) {
  start(3, concat("survive deadline 2 ", timeout.count()), "TRANSOM_REGISTRATION=staged");
  survived(2);
  expect_lines(1, "^transom: PE 2: .*has cut this PE off");
}

class TcpLinks : public ThreeHosts {
 protected:
  TcpLinks() : ThreeHosts(false) {}

  // By then TCP probes the stopped PE's full window only every few seconds.
  void silence_a_stopped_pe_with_full_sockets() {
    start(3, "outlast_a_stop");
    signal(SIGSTOP, "1");
    signal(SIGUSR1, "[0-2]");
    pause(6s);
    silence(2);
  }

  void survives_silence(const char* how) {
    start(3, concat("survive ", how, " 2 2"));
    silence(3);
    await(2, "^PE [01] survived");
    within(5s, timeout);
    signal(SIGKILL, "2");
    survived(2);
  }
};

const Placement tcp_links("TcpLinks.*", {.part = "hosts", .hosts = 3, .mostly_waits = true});

TEST_F(TcpLinks, ADeathOnAnotherHost) {
  start(3, "stay get 1");
  signal(SIGKILL, "1");
  fails_within(5s);
  says_once(".*lost PE 1 on h2: .");
}

TEST_F(TcpLinks, ASilentHostWhileAllWait) { is_silenced("barrier"); }
TEST_F(TcpLinks, ASilentHostWhileAllCompute) { is_silenced("compute"); }
TEST_F(TcpLinks, ASilentHostWhileTheOthersFinalize) { is_silenced("finalize"); }

TEST_F(TcpLinks, ALinkThatGoesDown) {
  start(3, "stay get 2");
  cut(3);
  fails_within(5s, timeout);
  expect_lines(1, "^transom: PE [01]: .*lost PE 2 on h3: .");
}

// The PEs connect to PE 1, and fill their sockets, during the outage.
TEST_F(TcpLinks, AnOutageOfMostOfTheTimeoutIsNoFailure) {
  start(3, "outlast_a_stop", "TRANSOM_PEER_TIMEOUT=10");
  cut(2);
  signal(SIGUSR1, "[0-2]");
  pause(8s);
  mend(2);
  finishes_well();
}

TEST_F(TcpLinks, AnOutageIsNoFailureForAStoppedPe) {
  set("TRANSOM_PEER_TIMEOUT=6");
  silence_a_stopped_pe_with_full_sockets();
  pause(4s);
  mend(2);
  pause(4s);
  signal(SIGCONT, "1");
  finishes_well();
}

TEST_F(TcpLinks, ASilentHostOfAStoppedPe) {
  silence_a_stopped_pe_with_full_sockets();
  await(1, "^transom: PE [02]: .*PE 1 on h2");
  within(6s, timeout);
  signal(SIGKILL, "1");
}

TEST_F(TcpLinks, APeWhoseOwnLinkIsDownFailsItself) {
  start(3, "survive idle 2 2");
  cut(3);
  survived(2);
  expect_lines(1, "^transom: PE 2: .*link");
}

TEST_F(TcpLinks, SurvivalOfASilentHost) { survives_silence("collective"); }

TEST_F(TcpLinks, ADeadlineComesBeforeThePeerTimeout) {
  set("TRANSOM_PEER_TIMEOUT=100");
  survives_silence("idle");
}

using TcpStress = TcpLinks;
const Placement tcp_campaign("TcpStress.Campaign", {.part = "hosts", .hosts = 24});
const Placement tcp_soak("TcpStress.Soak", {.part = "hosts", .hosts = 2});

TEST_F(TcpStress, Campaign) { campaign("--faults 40 shm tcp"); }
TEST_F(TcpStress, Soak) { succeeds("$launch -H h1,h1,h2 -n 3 $scenario soak 200000"); }

class VerbsLinks : public ThreeHosts {
 protected:
  VerbsLinks() : ThreeHosts(true) {}
};

const Placement verbs_links("VerbsLinks.*", {.part = "verbs-hosts"});

// The link loses only large packets, so the sockets between the hosts still work. Nobody waits for
// the put that is lost.
TEST_F(VerbsLinks, AFailedQueuePair) {
  afterwards("ip link set port3 mtu 9000");
  start(3, "stay post 2");
  execute("ip link set port3 mtu 1000");
  signal(SIGUSR1, "0");
  fails_within(5s, timeout);
  says_once(".*lost PE 2 on h3: .*rxe_h[12]");
}

// RoCE is UDP, which h3 then sends to a gateway that is not there. Its port stays up.
TEST_F(VerbsLinks, APeBehindADeadUplinkFailsItself) {
  afterwards("ip -n h3 rule delete table 7");
  start(3, "survive uplink 2");
  execute("ip -n h3 neigh replace 198.51.100.253 lladdr 02:00:00:00:00:01 dev eth0");
  execute("ip -n h3 route replace default via 198.51.100.253 table 7");
  execute("ip -n h3 rule add ipproto udp table 7");
  signal(SIGUSR1, "2");
  survived(2);
  expect_lines(1, "^transom: PE 2: .*its RDMA link misses most of the hosts");
}

// PE 0 has no socket to PE 2, so the news must come from those that watch it.
TEST_F(VerbsLinks, ADeathOfAPeerWithoutASocket) {
  set(concat("launch=nice -n 19 ", sparing_launcher(), " -H h1,h2,h3,h2"));
  start(4, "stay get 2", "TRANSOM_PEER_TIMEOUT=60");
  signal(SIGKILL, "2");
  fails_within(5s);
  says_once(".*lost PE 2 on h3: .");
}

TEST_F(VerbsLinks, ADeviceThatGoesAway) {
  start(3, "stay barrier 2");
  afterwards("ip netns exec h3 rdma link add rxe_h3 type rxe netdev eth0");
  mark_time();
  // The kernel lets the command finish only when the device's users are gone.
  RunningCommand removal(command("ip netns exec h3 rdma link delete rxe_h3"));
  fails_within(5s);
  removal.finish();
  says_once(".* on h3.*rxe_h3|^transom: .*rxe_h3.* on h3");
}

TEST_F(VerbsLinks, Campaign) { campaign("--faults 6 --pes 3 verbs"); }

TEST_F(VerbsLinks, Soak) {
  succeeds(
      "TRANSOM_REGISTRATION=staged TRANSOM_RENDEZVOUS_THRESHOLD=4K "
      "$launch -n 2 $scenario soak 6400");
  expect_lines(2, " leases_granted=[1-9]");
}

}  // namespace
}  // namespace transom::test
