// Three hosts with Soft-RoCE: what transom-info --check finds, and jobs that verbs does not span.
#include <algorithm>

#include "job/jobs.h"

namespace transom::test {
namespace {

class VerbsCheck : public LaunchedJob {
 protected:
  VerbsCheck() {
    set("TRANSOM_PEER_TIMEOUT=4");
    set("HWLOC_PLUGINS_PATH=/dev/null");  // the guest takes seconds to load them
  }

  const std::string timed = "[0-9.]+ us +[0-9]+ MB/s";
  const std::string beside_link = ", [0-9]+% of [1-9][0-9]* Mbit/s$";
};

const Placement verbs_check("VerbsCheck.*", {.part = "verbs-hosts"});

// Without that capability even root is held to the limit. h3's interface has the smaller MTU.
TEST_F(VerbsCheck, AMemlockLimitAndMtusThatDiffer) {
  execute("ip -n h3 link set eth0 mtu 1500");
  afterwards("ip -n h3 link set eth0 mtu 9000");
  fails(
      "oshrun -host h1 -n 1 transom-info --check : -host h3 -n 1 "
      "setpriv --bounding-set -ipc_lock prlimit --memlock=$((16 << 20)) transom-info --check");
  expect_lines(1, "^  h1 +h3 +verbs +" + timed + beside_link);
  expect_lines(1, "^    limits: memlock 16 MiB");
  expect_lines(1, "^  h3: most of a heap would be staged.*limit is 16 MiB.*limits.conf");
  expect_lines(0, "^  h1: ");
  expect_lines(1, "^  h1 and h3: their MTUs differ");
  expect_lines(1, "rxe_h1:1 .*MTU 4096; rxe_h3:1 .*MTU 1024$");
}

TEST_F(VerbsCheck, TriesEachFeature) {
  unset("TRANSOM_PEER_TIMEOUT");
  succeeds("oshrun -host h1,h2 -n 2 transom-info --check");
  expect_lines(2, "^      vendor 0xffffff, .*firmware .* queue pairs .* [1-9][0-9]* bytes inline$");
  expect_lines(20, "^  .* h1 to h2  ok");
  expect_lines(11, "^  .* h1 to h2  ok +[0-9]+ MB/s" + beside_link);
  expect_lines(1, "^  on-demand paging +h1 to h2  not used: the NIC claims it but fails");
}

// MPI's own messages cross that switch too.
TEST_F(VerbsCheck, ASwitchThatDropsLargePackets) {
  execute("ip link set port2 mtu 2000");
  afterwards("ip link set port2 mtu 9000");
  fails("oshrun -host h1,h2 -n 2 transom-info --check");
  expect_lines(1, "^  h1 and h2: small transfers work.*same MTU$");
}

// h2 is told to use a port that is down. h3's GID 0 is an IPv6 address, and h1's choice is IPv4.
TEST_F(VerbsCheck, APortThatIsDownAndGidsOfDifferentKinds) {
  execute(
      "ip -n h2 link add idle type dummy\n"
      "ip netns exec h2 rdma link add rxe_idle type rxe netdev idle");
  afterwards("ip netns exec h2 rdma link delete rxe_idle; ip -n h2 link delete idle");
  fails(
      "oshrun -host h1 -n 1 transom-info --check : "
      "-host h2 -n 1 env TRANSOM_VERBS_DEVICES=rxe_idle transom-info --check : "
      "-host h3 -n 1 env TRANSOM_VERBS_DEVICES=rxe_h3 TRANSOM_VERBS_GID_INDEX=0 "
      "transom-info --check");
  expect_lines(1, "^  h2: RDMA cannot be used.*rxe_idle:1: its state is .*check the cable");
  expect_lines(2, "^  h[12] +h[23] +tcp +" + timed);
  expect_lines(1, "^  h1 and h3: their GIDs are of different kinds");
}

// The verbs library finds devices through a folder of sysfs and of /dev, and h2 is shown neither.
TEST_F(VerbsCheck, AHostWithoutADriver) {
  fails(
      "oshrun -host h1 -n 1 transom-info --check : -host h2 -n 1 unshare --mount sh -c "
      "'mount -t tmpfs none /dev/infiniband && mount -t tmpfs none /sys/class/infiniband_verbs && "
      "exec \"$@\"' sh transom-info --check");
  expect_lines(1, "^  h1 +h2 +tcp +" + timed);
  expect_lines(1, "^  h2: unlike others it has no RDMA device");
}

class VerbsHosts : public LaunchedJob {
 protected:
  VerbsHosts() { set("TRANSOM_STATS=1"); }

  // A job with a PE on each of the hosts. MPI would take 20 s to start in the guest.
  void on(const std::string& hosts, const char* program) {
    const auto pes = std::count(hosts.begin(), hosts.end(), ',') + 1;
    succeeds(concat("$launch -H ", hosts, " -n ", pes, " ", program));
  }

  void remove_device_of_h3() {
    execute("ip netns exec h3 rdma link delete rxe_h3");
    afterwards("ip netns exec h3 rdma link add rxe_h3 type rxe netdev eth0");
  }
};

const Placement verbs_hosts("VerbsHosts.*", {.part = "verbs-hosts"});

// With larger requests a lossy link fails a write now and then, and such a test would be slow or
// flaky. 8 MiB in requests of 8 packets of 4 KiB are 256 of them.
TEST_F(VerbsHosts, SoftRoceWritesToAnotherHostInShortRequests) {
  const std::string many = "PE 0: .*work_requests=(2[5-9][0-9]|[3-9][0-9]{2})";
  set("TRANSOM_RENDEZVOUS=push");
  on("h1,h2", "$scenario put_to_last 8388608");
  expect_lines(1, many + " .*rendezvous=0 ");
  set("TRANSOM_REGISTRATION=staged");
  on("h1,h2", "$scenario put_to_last 8388608");
  expect_lines(1, many + " .*rendezvous=[1-9]");
}

// Each PE has a protection domain of its own.
TEST_F(VerbsHosts, WithOneDirectPeerAPeHasAtMostFourQueuePairs) {
  set("TRANSOM_DIRECT_PEERS=1");
  succeeds(
      "$launch -H h1,h1,h1,h1,h2,h2,h2,h2 -n 8 $scenario all_to_all "
      R"('rdma resource show qp | grep " RC " | grep -Eo "^link [^ ]*|pdn [0-9]*" | paste - - | sort | uniq -c')");
  expect_lines(16, "^ *[1-4] link");
  expect_some_line("^ *[34] link");
}

// Each of the 128 fragments takes an offer, and a request for each of its two packets.
TEST_F(VerbsHosts, SoftRoceEndsAWriteToAnotherHostWithASinglePacket) {
  set("TRANSOM_RENDEZVOUS=push");
  set("TRANSOM_REGISTRATION=staged");
  set("TRANSOM_STAGING_SIZE=8K");
  set("TRANSOM_RENDEZVOUS_THRESHOLD=4K");
  set("TRANSOM_STAGING_DEPTH=1");
  on("h1,h2", "$scenario put_to_last 1048576");
  expect_lines(1, "PE 0: .*work_requests=(38[4-9]|39[0-9]|4[0-9]{2}) ");
}

// It still lists the others' devices, and can use none.
TEST_F(VerbsHosts, AHostWithoutAUsableDeviceSaysSoOnceAndJoinsByTcp) {
  remove_device_of_h3();
  on("h1,h2,h3,h3",
     "$build/tests/api/one_sided_test "
     "'--gtest_filter=Random.*:Atomics.*:Signals.*:Locks.*:Ordering.EachKindOfQuiet*'");
  expect_lines(1, "going on with TCP");
  expect_lines(1, "PE 2: going on with TCP.*GID");
  expect_lines(2, "PE [01]: .*verbs_bytes=[0-9]{5,} .*tcp_bytes=[0-9]{5,}");
  expect_lines(2, "PE [23]: .*verbs_bytes=0 .*tcp_bytes=[0-9]{5,}");
}

// h3's device is active and reaches itself, on an interface that leads nowhere. Soft-RoCE never
// gives up, so only the peer timeout ends the trial.
TEST_F(VerbsHosts, NicsThatDoNotReachEachOtherGiveWayToTcp) {
  remove_device_of_h3();
  execute(R"(ip -n h3 -batch - <<<'link add astray type dummy
      addr add 198.51.100.33/32 dev astray
      link set astray up'
    ip netns exec h3 rdma link add rxe_astray type rxe netdev astray)");
  afterwards("ip netns exec h3 rdma link delete rxe_astray; ip -n h3 link delete astray");
  set("TRANSOM_PEER_TIMEOUT=8");
  on("h1,h3", "$scenario put_to_last 1000000");
  expect_lines(1, "going on with TCP");
  expect_lines(1, "going on with TCP.*does not reach");
  expect_lines(1, "PE 0: .*verbs_bytes=0 .*tcp_bytes=[0-9]{7,}");
}

}  // namespace
}  // namespace transom::test
