// Whole jobs on one host with an RDMA device.
#include "job/jobs.h"

namespace transom::test {
namespace {

class VerbsJob : public LaunchedJob {
 protected:
  VerbsJob() {
    set("TRANSOM_STATS=1");
    set("TRANSOM_TRANSPORTS=verbs");
  }

  // In a user namespace even root is held to the limit.
  const std::string as_user = concat("prlimit --memlock=", 8 << 20, " unshare --map-root-user ");
};

const Placement verbs_job("VerbsJob.*", {.part = "verbs"});

TEST_F(VerbsJob, TheNicExecutesAtomicsBetweenNeighboursWhenAsked) {
  unset("TRANSOM_TRANSPORTS");
  succeeds(
      "SHMEM_INFO=1 TRANSOM_ATOMICS=nic $launch -n 2 $build/tests/api/one_sided_test "
      "'--gtest_filter=Atomics.*:Signals.*:Locks.*'");
  expect_lines(1, "peers by shm: 1,.*atomics by the NIC");
  expect_lines(2, R"(\bwork_requests=[0-9]{2,})");
}

TEST_F(VerbsJob, AnOrdinaryUserHasAHeapOfOneGibibyte) {
  succeeds(as_user + "$launch -n 2 $scenario use_the_far_end 1024");
  expect_lines(1, "staged.*limit is 8 MiB.*ulimit -l");
  expect_lines(2, R"(\brendezvous=[1-9])");
}

TEST_F(VerbsJob, ARegisteredHeapCostsWhatIsAllocated) {
  succeeds("TRANSOM_REGISTRATION=pinned $launch -n 2 $scenario commitment");
}

// Such leases pin their fragments a second time.
TEST_F(VerbsJob, AnOrdinaryUserCanStageWithANicThatHasNoWindows) {
  succeeds("TRANSOM_LEASES=registration " + as_user + "$launch -n 2 $scenario use_the_far_end 16");
  expect_lines(2, R"(\bleases_granted=[1-9])");
}

TEST_F(VerbsJob, FinalizeRevokesTheLeasesThatAreLive) {
  succeeds("TRANSOM_REGISTRATION=staged $launch -n 2 $scenario finalize_with_leases");
  expect_lines(1, R"(PE 0: .*leases_granted=([1-9][0-9]*) leases_revoked=\1\b)");
}

TEST_F(VerbsJob, SparseGlobalsThatTheHostHasNoRoomForAreStaged) {
  scratch.write("meminfo", "MemTotal: 1048576 kB\nMemAvailable: 524288 kB\n");
  succeeds(
      "unshare --map-root-user --mount sh -c 'mount --bind meminfo /proc/meminfo && exec \"$@\"' "
      "sh "
      "$launch -n 2 $build/tests/job/sparse");
  expect_lines(1, "staged.*host's memory");
}

}  // namespace
}  // namespace transom::test
