// Which route a job takes, on one host and across hosts that the tests make.
#include "job/jobs.h"

namespace transom::test {
namespace {

// The hosts' own RDMA devices, if they have any, are not what these tests are about.
constexpr const char* across = "TRANSOM_TRANSPORTS=shm,tcp $launch -H h1,h2 -n 2 $scenario sockets";

testing::AssertionResult talked(const Outcome& job, const std::string& first,
                                const std::string& second) {
  if (!succeeded(job)) return succeeded(job);
  return mentions(job.output, {"PE 0 talks to " + second + "\n", "PE 1 talks to " + first + "\n"});
}

TEST(OneHost, OpensNoTcpPortUnlessTcpIsForced) {
  const Outcome usual = shell("$launch -n 3 $scenario sockets");
  EXPECT_TRUE(succeeded(usual));
  EXPECT_EQ(usual.output, "");

  const Outcome forced = shell("TRANSOM_TRANSPORTS=tcp $launch -n 2 $scenario sockets");
  EXPECT_TRUE(talked(forced, "127.0.0.1", "127.0.0.1"));
  EXPECT_TRUE(mentions(forced.output, {"PE 0 has port", "PE 1 has port"}));
}

TEST(OneHost, PutsToPrivateGlobalsNeedNoMessagesAndArriveWhole) {
  const Outcome job =
      shell("TRANSOM_STATS=1 TRANSOM_GLOBALS=private $launch -n 2 $scenario whole_words");
  ASSERT_TRUE(succeeded(job));
  EXPECT_EQ(job.counter(0, "messages"), 0U);
}

TEST(OneHost, NeedsNoNetworkAtAll) {
  EXPECT_TRUE(succeeded(shell("ip link set lo down; $launch -n 2 $scenario hello")));
}

TEST(OneHost, TheCountersProveTheRoute) {
  const std::string put = " TRANSOM_STATS=1 $launch -n 2 $scenario put_to_last 1000000";
  const Outcome mapped = shell(put);
  ASSERT_TRUE(succeeded(mapped));
  for (const char* name : {"tcp_bytes", "verbs_bytes", "work_requests", "messages"}) {
    EXPECT_EQ(mapped.counter(0, name) + mapped.counter(1, name), 0U) << name;
  }
  const Outcome tcp = shell("TRANSOM_TRANSPORTS=tcp" + put);
  ASSERT_TRUE(succeeded(tcp));
  EXPECT_GE(tcp.counter(0, "tcp_bytes"), 1000000U);
  EXPECT_LT(tcp.counter(1, "tcp_bytes"), 100000U);
  EXPECT_EQ(tcp.counter(0, "verbs_bytes"), 0U);
}

TEST(OneHost, ATransportThatWasAskedForAndCannotWorkIsAnError) {
  const std::string hello = " $launch -n 3 $scenario hello";
  for (const std::string list : {"verbs", "shm,verbs", "verbs,tcp"}) {
    EXPECT_TRUE(refused(
        shell(concat("TRANSOM_VERBS_DEVICES=absent0 TRANSOM_TRANSPORTS=", list, hello)), {"verbs"}))
        << list;
  }
  EXPECT_TRUE(refused(shell("TRANSOM_TRANSPORTS=tcp TRANSOM_TCP_INTERFACES=absent0" + hello),
                      {"TRANSOM_TCP_INTERFACES", "lo 127.0.0.1"}));
}

TEST(OneHost, PortsStayInTheirRange) {
  const std::string start = "TRANSOM_TRANSPORTS=tcp TRANSOM_TCP_PORTS=7100-7102 $launch -n ";
  const Outcome job = shell(start + "3 $scenario sockets");
  EXPECT_TRUE(succeeded(job));
  EXPECT_TRUE(mentions(job.output, {"has port 7100\n", "has port 7101\n", "has port 7102\n"}));
  EXPECT_TRUE(refused(shell(start + "4 $scenario sockets"), {"7100", "7102", "TRANSOM_TCP_PORTS"}));

  // The first job's connections still linger in the kernel.
  EXPECT_TRUE(succeeded(shell(start + "3 $scenario hello; " + start + "3 $scenario hello")));
}

TEST(Progress, ATargetThatSpinsOrSleepsIsServed) {
  for (const char* pause : {"0", "20000"}) {
    EXPECT_TRUE(succeeded(
        shell(concat("TRANSOM_TRANSPORTS=tcp $launch -n 2 $scenario absent_target ", pause))));
  }
}

TEST(Progress, ATeamDoesNotWaitForTheDefaultContext) {
  EXPECT_TRUE(
      succeeded(shell("TRANSOM_TRANSPORTS=tcp $launch -n 3 $scenario team_beside_stopped_pe")));
}

#ifndef SANITIZED  // which have restless threads of their own
TEST(Progress, AnIdleServiceThreadUsesNoCpu) {
  EXPECT_TRUE(succeeded(shell("$launch -n 2 $scenario idle")));
  EXPECT_TRUE(succeeded(shell("TRANSOM_TRANSPORTS=tcp $launch -n 2 $scenario idle")));
}
#endif

TEST(TwoHosts, WithNoSettingsOnlyWhatCrossesUsesTheNetwork) {
  const auto sent = [](const char* hosts) {
    const Outcome job = shell_on_two_hosts(
        concat("TRANSOM_STATS=1 $launch -H ", hosts, " -n 3 $scenario put_to_last 1000000"));
    EXPECT_EQ(job.status, 0) << job;
    return job.counter(0, "tcp_bytes") + job.counter(0, "verbs_bytes");
  };
  EXPECT_GE(sent("h1,h1,h2"), 1000000U);
  EXPECT_LT(sent("h1,h2,h1"), 100000U);
}

TEST(TwoHosts, SharedMemoryAloneIsRefused) {
  EXPECT_TRUE(
      refused(shell_on_two_hosts("TRANSOM_TRANSPORTS=shm $launch -H h1,h2 -n 4 $scenario hello"),
              {"TRANSOM_TRANSPORTS"}));
}

TEST(TwoHosts, NeedNoIpv4) {
  const Outcome job = shell_on_two_hosts(concat(R"(
      for k in 1 2; do
        ip -n h$k -4 addr flush dev eth0
        ip -n h$k addr add 2001:db8::$k/64 dev eth0 nodad
      done; )",
                                                across));
  EXPECT_TRUE(talked(job, "2001:db8::1", "2001:db8::2"));
}

// Each host gets a container bridge with the same address, and a link to nowhere on a subnet that
// seems shared. The real address moves behind them, to an interface that is listed last.
constexpr const char* add_decoys = R"(
    for k in 1 2; do
      ip -n h$k -batch - <<<"link add docker0 type bridge
        addr add 192.0.2.1/24 dev docker0
        link set docker0 up
        link add dead0 type veth peer name dead1
        addr add 203.0.113.$k/24 dev dead0
        link set dead0 up
        link set dead1 up
        addr flush dev eth0
        link add real0 type bridge
        link set eth0 master real0
        addr add 198.51.100.$k/24 dev real0
        link set real0 up"
    done; )";

TEST(TwoHosts, TheInterfaceThatLeadsThereIsFound) {
  EXPECT_TRUE(
      talked(shell_on_two_hosts(concat(add_decoys, across)), "198.51.100.1", "198.51.100.2"));
}

// No namespace can be given a NIC, so the test writes what the kernel would show of one.
TEST(Interfaces, AVlanOnABondRanksAsTheNicBeneathIt) {
  const std::string host = R"(
      ip -batch - <<<"link add docker0 type bridge
        addr add 192.0.2.1/24 dev docker0
        link set docker0 up
        link add vlan0 type bridge
        addr add 198.51.100.1/24 dev vlan0
        link set vlan0 up"
      mount -t tmpfs tmpfs /sys/class/net
      cd /sys/class/net
      mkdir docker0 vlan0 bond0 eth0
      echo 10000 >docker0/speed
      ln -s ../bond0 vlan0/lower_bond0
      ln -s ../eth0 bond0/lower_eth0; )";
  const std::string list = "$build/bin/transom-info interfaces";
  EXPECT_TRUE(mentions(shell(host + list).output, {"docker0 192.0.2.1, vlan0 198.51.100.1"}));
  EXPECT_TRUE(mentions(shell(host + "mkdir eth0/device; " + list).output,
                       {"vlan0 198.51.100.1, docker0 192.0.2.1"}));
}

TEST(TwoHosts, TheUsersChoiceOfInterfaceIsKept) {
  const Outcome second_subnet = shell_on_two_hosts(
      concat("for k in 1 2; do ip -n h$k addr add 203.0.113.$k/24 dev eth0; done; "
             "TRANSOM_TCP_INTERFACES=203.0.113.0/24 ",
             across));
  EXPECT_TRUE(talked(second_subnet, "203.0.113.1", "203.0.113.2"));

  for (const char* choice : {"real*", "r?al0,absent*", "^lo,d*", "*0,^docker0,^203.0.113.0/24"}) {
    const Outcome job =
        shell_on_two_hosts(concat(add_decoys, "TRANSOM_TCP_INTERFACES='", choice, "' ", across));
    EXPECT_TRUE(talked(job, "198.51.100.1", "198.51.100.2")) << choice;
  }
  EXPECT_TRUE(refused(shell_on_two_hosts(concat("TRANSOM_TCP_INTERFACES='^eth*' ", across)),
                      {"TRANSOM_TCP_INTERFACES", "eth0"}));

  const Outcome dead_end = shell_on_two_hosts(
      concat(add_decoys, "TRANSOM_PEER_TIMEOUT=1 TRANSOM_TCP_INTERFACES=dead0 ", across));
  EXPECT_TRUE(dead_end.status != 0 && !dead_end.timed_out) << dead_end;
  EXPECT_TRUE(mentions(dead_end.errors, {"203.0.113.", "TRANSOM_TCP_INTERFACES"}));
}

}  // namespace
}  // namespace transom::test
