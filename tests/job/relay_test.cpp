// Whole jobs in which PEs relay for each other.
#include "job/jobs.h"

namespace transom::test {
namespace {

using TcpRelays = LaunchedJob;
const Placement tcp_relays("TcpRelays.*", {.hosts = 4});

// Without relays each would have 24.
TEST_F(TcpRelays, APeOfFourHostsOfEightHasAtMostTwelveConnections) {
  set("TRANSOM_DIRECT_PEERS=2");
  for (const char* hosts : {"$(echo h{1..4}{,,,,,,,} | tr ' ' ,)", "h1,h2,h3,h4"}) {
    succeeds(concat(
        "$launch -H ", hosts, " -n 32 $scenario all_to_all ",
        R"('ip -all netns exec ss -Htnp state established | grep -o "pid=[0-9]*" | sort | uniq -c')"));
    expect_lines(64, "^ *([3-9]|1[0-2]) pid=");
  }
}

// PE 0 gets from PE 2, and has a link only to its neighbour.
TEST_F(TcpRelays, AHangReportNamesAStoppedRelay) {
  set("TRANSOM_DIRECT_PEERS=0");
  set("TRANSOM_HANG_REPORT=0.3");
  start_line(4, "$launch -H h1,h2,h2,h1 -n 4 $scenario late transfer");
  signal(SIGSTOP, "1");
  signal(SIGUSR1, "0");
  await(1, "^transom: PE 0: shmem_long_g has waited 0.3 s for PE 1 on h2, which relays");
  signal(SIGCONT, "1");
  finishes_well();
}

}  // namespace
}  // namespace transom::test
