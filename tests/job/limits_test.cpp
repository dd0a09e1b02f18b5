// Under a limit a job works, or says which limit it met and how to raise it. /dev/shm has 64 MiB.
#include <unistd.h>

#include "job/jobs.h"

namespace transom::test {
namespace {

testing::AssertionResult got(const Outcome& job, const std::string& what) {
  if (job.status != 0) return testing::AssertionFailure() << job;
  return mentions(job.output, {"PE 0 got " + what, "PE 1 got " + what}) << job;
}

TEST(Limits, AnOrdinaryUserOutgrowsASmallDevShm) {
  // A program that its user cannot read cannot be traced, nor its descriptors opened in /proc.
  const Outcome job =
      shell(concat("install -m 111 $launch $scenario /run; cd /run; ulimit -l 64\n"
                   "TRANSOM_STATS=1 setpriv --bounding-set=-all ",
                   geteuid() == 0 ? "--reuid=65534 --regid=65534 --clear-groups" : "",
                   " ./launch -n 2 ./scenario allocate 200"));
  ASSERT_TRUE(got(job, "memory"));
  EXPECT_EQ(job.messages(), Words{});
  EXPECT_EQ(job.counter(0, "messages"), 0U) << "the heap and the globals were not both mapped";
}

TEST(Limits, PrivateGlobalsNeedNoRightToTrace) {
  const Outcome job =
      shell(concat("install -m 111 $launch $scenario /run; cd /run\n"
                   "TRANSOM_GLOBALS=private SHMEM_INFO=1 setpriv --bounding-set=-all ",
                   geteuid() == 0 ? "--reuid=65534 --regid=65534 --clear-groups" : "",
                   " ./launch -n 2 ./scenario whole_words"));
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_TRUE(geteuid() != 0 || mentions(job.errors, {"reached by message", "ptrace"})) << job;
}

TEST(Limits, AddressSpace) {
  const std::string start = "ulimit -v 600000; $launch -n 2 $scenario allocate ";
  EXPECT_TRUE(got(shell(start + "50"), "memory"));
  const Outcome large = shell(start + "500");
  EXPECT_TRUE(got(large, "NULL"));
  EXPECT_TRUE(said_once(large, {"500 MiB", "ulimit -v"}));
  EXPECT_TRUE(got(shell("ulimit -v 2000000; $oshrun -n 2 $scenario_mpi allocate 50"), "memory"));
}

TEST(Limits, FileSize) {
  const Outcome large = shell("ulimit -f 16384; $launch -n 2 $scenario allocate 50");
  EXPECT_TRUE(got(large, "NULL"));
  EXPECT_TRUE(said_once(large, {"50 MiB", "16 MiB", "ulimit -f"}));
  EXPECT_TRUE(refused(shell("ulimit -f 0; $launch -n 2 $scenario hello"), {"ulimit -f"}));
}

TEST(Limits, OpenFiles) {
  int refusals = 0;
  for (int limit = 5; limit <= 32; ++limit) {
    const Outcome job = shell(concat("$launch -n 2 prlimit --nofile=", limit, " $scenario hello"));
    if (job.status == 0) continue;
    ++refusals;
    EXPECT_TRUE(refused(job, {"ulimit -n"})) << "with a limit of " << limit;
  }
  EXPECT_GT(refusals, 0);
  EXPECT_LT(refusals, 28);
}

TEST(Limits, ASoftLimitOnOpenFilesIsRaised) {
  EXPECT_TRUE(succeeded(
      shell("TRANSOM_TRANSPORTS=tcp $launch -n 12 prlimit --nofile=12: $scenario hello")));
}

TEST(Limits, ValgrindHasFewerAddressesThanALargeHostHasMemory) {
  if (shell("command -v valgrind").status != 0) GTEST_SKIP() << "Valgrind is not installed";
  const Outcome job = shell(
      "printf 'MemTotal: 4294967296 kB\\nMemAvailable: 4294967296 kB\\n' >/run/meminfo\n"
      "mount --bind /run/meminfo /proc/meminfo; export HWLOC_COMPONENTS=-x86\n"
      "$launch -n 2 valgrind -q --tool=none $scenario allocate 8");
  EXPECT_TRUE(got(job, "memory"));
}

TEST(Limits, AChildHasAHeapOnlyIfTheHostHasRoomForIt) {
  const std::string start = "$launch -n 2 $scenario fork_with_heap 60";
  const Outcome roomy = shell(start);
  EXPECT_TRUE(succeeded(roomy));
  EXPECT_TRUE(mentions(roomy.output, {"PE 0's child had a heap", "PE 1's child had a heap"}));

  const Outcome tight = shell(
      "printf 'MemTotal: 1048576 kB\\nMemAvailable: 131072 kB\\n' >/run/meminfo\n"
      "AFTER_ALLOCATING='mount --bind /run/meminfo /proc/meminfo' " +
      start);
  EXPECT_EQ(tight.status, 0) << tight;
  EXPECT_TRUE(mentions(tight.output,
                       {"the child runs", "PE 0's child had no heap", "PE 1's child had no heap"}));
  EXPECT_TRUE(mentions(tight.errors, {"no symmetric heap", "host's memory"}));
}

TEST(Limits, MoreThanTheMachineHas) {
  const Outcome job = shell("$launch -n 2 $scenario allocate 1073741824");
  EXPECT_TRUE(got(job, "NULL"));
  EXPECT_TRUE(said_once(job, {"1 PiB", "memory"}));
}

TEST(Limits, MemoryThatEachPeCouldHaveButNotAll) {
  const Outcome job = shell(
      "printf 'MemTotal: 1048576 kB\\nMemAvailable: 262144 kB\\n' >/run/meminfo\n"
      "mount --bind /run/meminfo /proc/meminfo; $launch -n 2 $scenario allocate 120");
  EXPECT_TRUE(got(job, "NULL"));
  EXPECT_TRUE(said_once(job, {"120 MiB", "2 PEs", "host's memory", "fewer PEs"}));
}

}  // namespace
}  // namespace transom::test
