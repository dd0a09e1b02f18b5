// oshrun and transom-info --check across three hosts.
#include "job/jobs.h"

namespace transom::test {
namespace {

using Oshrun = LaunchedJob;
const Placement oshrun("Oshrun.*", {.part = "hosts", .hosts = 3});

TEST_F(Oshrun, SettingsReachEveryProgramOnEveryHost) {
  const char* report = R"(sh -c 'echo "$(hostname) $SHMEM_DEBUG|$SMA_INFO|$TRANSOM_TRANSPORTS"')";
  // Open MPI 5 would put both on the first host if it may oversubscribe.
  succeeds(
      concat("env -u PRTE_MCA_rmaps_default_mapping_policy SHMEM_DEBUG=1 SMA_INFO=yes "
             "'TRANSOM_TRANSPORTS=shm, tcp' OMPI_MCA_rmaps_base_no_schedule_local=1 "
             "oshrun -host h1,h2 -n 1 ",
             report, " : -n 1 ", report));
  expect_lines(2, R"(^h[12] 1\|yes\|shm, tcp$)");
  expect_lines(1, "^h2");
}

// The matrix relies on this for its placements.
TEST_F(Oshrun, AMachineFilePlacesPesLineByLine) {
  scratch.write("hosts", "h1\nh2\nh1\nh1\nh2\n");
  succeeds(
      "OMPI_MCA_rmaps=seq PRTE_MCA_rmaps_default_mapping_policy=seq oshrun -machinefile hosts -n 5 "
      "sh -c 'echo \"$OMPI_COMM_WORLD_RANK$PMI_RANK $(hostname)\"'");
  expect_lines(5, "^([023] h1|[14] h2)$");
}

TEST_F(Oshrun, AFailureAfterFinalizeEndsTheJobOnEveryHost) {
  scratch.write("late.c", R"(
#include <shmem.h>
#include <stdio.h>
int main(void) {
  shmem_init();
  const int me = shmem_my_pe();
  shmem_finalize();
  if (me == 0) puts("the answer is wrong");
  return me == 0 ? 3 : 0;
}
)");
  succeeds("oshcc late.c -o late");
  start_line(0, "oshrun -host h1,h2 -n 2 ./late");
  expect(finish() == 3, "the status is not 3");
  within(std::chrono::seconds(30));
  expect_lines(1, "^the answer is wrong");
}

class TcpCheck : public LaunchedJob {
 protected:
  const std::string check =
      "TRANSOM_PEER_TIMEOUT=2 oshrun -host h1:2,h2:1,h3:1 -n 4 transom-info --check";
  const std::string timed = "tcp +[0-9.]+ us +[1-9][0-9]* MB/s$";

  // A firewall that stops calls one way. MPI gets through all the while: the kernel gives its
  // sockets no port that is this low.
  void blocks(int from, int to) {
    const std::string rule = concat("to 198.51.100.", to, " ipproto tcp dport 7100-7101 blackhole");
    execute(concat("ip -n h", from, " rule add ", rule));
    fails("TRANSOM_TCP_PORTS=7100-7101 " + check);
    execute(concat("ip -n h", from, " rule delete ", rule));
    expect_lines(2, "^  h1 +h[23] +" + timed);
    expect_lines(1, "^  h2 +h3 +tcp +failed$");
    expect_lines(1, "^  h2 and h3: .*firewalls");
    expect_lines(1, concat("on h", from, " cannot call PE . on h", to, ": "));
  }
};

const Placement tcp_check("TcpCheck.*", {.part = "hosts", .hosts = 3});

TEST_F(TcpCheck, TimesEveryPairOfHosts) {
  succeeds(check);
  expect_lines(1, "^  version +Transom [0-9]");
  expect_lines(1, "^  h1, h2, h3: alike");
  expect_lines(1, "^    kernel: Linux [0-9]");
  expect_lines(1, "^    libraries: .*/libmpi");
  expect_lines(1, "^    settings: TRANSOM_PEER_TIMEOUT=2 s$");
  expect_lines(3, "^  (h1 +h2|h1 +h3|h2 +h3) +" + timed);
  expect_lines(1, "^no problem found$");
}

TEST_F(TcpCheck, NamesAPairThatAFirewallParts) {
  blocks(2, 3);
  blocks(3, 2);
}

TEST_F(TcpCheck, NamesALinkThatDropsLargePackets) {
  // Packets that are to be cut into segments later would pass any MTU.
  execute("for host in h1 h2 h3; do ip -n $host link set eth0 gso_max_segs 1; done");
  execute("ip link set port3 mtu 2000");
  fails(check);
  expect_lines(1, "^  h1 +h2 +" + timed);
  expect_lines(2, "^  h[12] and h3: small transfers work.*same MTU$");
}

using LargeCheck = LaunchedJob;
const Placement large_check("LargeCheck.*", {.part = "hosts", .hosts = 9});

// Of the 36 pairs, each round has 4.
TEST_F(LargeCheck, SumsUpSomePairsAndSetsAnOddHostApart) {
  succeeds(
      "oshrun -host h1,h2,h3,h4,h5,h6,h7,h8,h9 -n 9 "
      "sh -c '[ $(hostname) != h9 ] || ulimit -n 999; exec transom-info --check'");
  expect_lines(1, "^  h1, h2, .*, h8: alike");
  expect_lines(1, "^  h9$");
  expect_lines(1, "open files 999$");
  expect_lines(1, "^  32 pairs work by tcp$");
  expect_lines(3, " MB/s");
}

}  // namespace
}  // namespace transom::test
