// shmemx_init_with_comm: jobs of some of MPI's ranks. Mpi.* runs with each MPI.
#include <sys/sysinfo.h>

#include "control/job_info.h"
#include "job/jobs.h"

namespace transom::test {
namespace {

constexpr const char* subsets = " $build/tests/job/subsets ";

size_t messages_with(const Outcome& job, const Words& parts) {
  return std::ranges::count_if(job.messages(), [&](const std::string& message) {
    return static_cast<bool>(mentions(message, parts));
  });
}

// The rank that is no PE has a host of its own, where only the launcher can end it.
Outcome beside_an_outsider(int pes, const char* scenario, const char* settings = "") {
  return shell_on_two_hosts(concat(settings, " $oshrun -host h1:", pes, ",h2:1 -n ", pes, subsets,
                                   scenario, " : -n 1 $build/tests/job/outsider"));
}

TEST(Mpi, CommunicatorsAndTheWorldTakeTurnsAndLeakNothing) {
  EXPECT_TRUE(succeeded(shell(concat("$oshrun -n 4", subsets, "rounds"))));
  EXPECT_TRUE(
      succeeded(shell_on_two_hosts(concat("$oshrun -host h1:2,h2:2 -n 4", subsets, "rounds"))));
}

// A round has 9 runs. The last two of all are on 2 ranks and on the world.
TEST(Mpi, EachRunOnACommunicatorHasAProfileOfItsOwn) {
  const Outcome job = shell(concat("cd /run; TRANSOM_PROFILE=out $oshrun -n 4", subsets, R"sh(rounds
    python3 -c 'import glob, json
for file in glob.glob("out/**/profile.json", recursive=True):
  profile = json.load(open(file))
  print(len(profile["pes"]), sum(site["count"] for site in profile["sites"] if site["call"] == "shmem_int_p"))
  pes = len(profile["pes"])
  assert sum(map(sum, profile["bytes_between"])) == 8 * pes + 4 * pes * (pes - 1)
' | sort | uniq -c | tr -s ' ')sh"));
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_EQ(job.output, " 8 1 2\n 5 2 4\n 2 3 6\n 5 4 8\n") << job;
}

TEST(Mpi, ANestedInitNeedsTheSameRanksInTheSameOrder) {
  const Outcome job = shell(concat("$oshrun -n 3", subsets, "nested"));
  EXPECT_EQ(job.status, 0) << job;
  EXPECT_EQ(job.messages().size(), 2U) << job;
  EXPECT_EQ(messages_with(job, {"rank 0 of the communicator", "PE 2 of 3", "shmem_finalize"}), 1U);
  EXPECT_EQ(messages_with(job, {"rank 1 of the communicator", "PE 0 of 2", "shmem_finalize"}), 1U);
}

TEST(Mpi, ACommunicatorThatCannotBeUsedIsRefusedWithTheCure) {
  const Outcome job = shell(concat("$oshrun -n 2", subsets, "unusable"));
  EXPECT_EQ(job.status, 0) << job;
  for (const Words& parts : {Words{"has not started", "call MPI_Init"},
                             {"MPI_COMM_NULL", "only on its ranks"},
                             {"an intercommunicator", "MPI_Intercomm_merge"},
                             {"has been finalized", "before MPI_Finalize"}}) {
    EXPECT_EQ(messages_with(job, parts), 2U) << job;
  }
}

TEST(Mpi, RanksOutsideTheCommunicatorNeedNoTransom) {
  EXPECT_TRUE(succeeded(beside_an_outsider(2, "no_finalize")));
}

TEST(Mpi, GlobalExitEndsTheRanksOutsideToo) {
  EXPECT_TRUE(succeeded(beside_an_outsider(2, "global_exit_0")));
  const Outcome job = beside_an_outsider(2, "global_exit_5");
  EXPECT_EQ(job.status, 5) << job;
}

TEST(Mpi, AFailureEndsTheRanksOutsideToo) {
  EXPECT_TRUE(refused(beside_an_outsider(2, "misuse"), {"shmem_int_p", "PE 3"}));
  EXPECT_TRUE(refused(beside_an_outsider(2, "no_finalize", "SHMEM_SYMMETRIC_SIZE=abc"),
                      {"shmemx_init_with_comm", "SHMEM_SYMMETRIC_SIZE=abc"}));
  for (const auto& [pes, scenario] : {std::pair(1, "exit"), {2, "death"}}) {
    const Outcome job = beside_an_outsider(pes, scenario);
    EXPECT_TRUE(job.status != 0 && !job.timed_out) << scenario << ": " << job;
  }
}

class OneRankOfMany final : public Bootstrap {
 public:
  int rank() const override { return 0; }
  int size() const override { return 1; }
  bool from_communicator() const override { return true; }
  void merge(std::span<std::byte> /*bytes*/) override {}
  [[noreturn]] void abort(int status) override { _exit(status); }
};

TEST(SharedHost, OtherRanksCountForDevicesAndCores) {
  OneRankOfMany bootstrap;
  const auto as_last_of = [&](int ranks) {
    setenv("MPI_LOCALRANKID", concat(ranks - 1).c_str(), 1);
    setenv("MPI_LOCALNRANKS", concat(ranks).c_str(), 1);
    return exchange_job_info(bootstrap, Settings(), 0);
  };
  EXPECT_FALSE(as_last_of(1).oversubscribed);
  const JobInfo crowded = as_last_of(get_nprocs() + 1);
  EXPECT_TRUE(crowded.oversubscribed);
  EXPECT_EQ(std::ssize(crowded.earlier_cpus), get_nprocs());
}

TEST(SharedHost, AnAllocationFailsIfAnotherJobTakesTheMemoryMeanwhile) {
  const Outcome job = shell(
      "cc -shared -fPIC $source/tests/job/programs/rival.c -o /run/rival.so\n"
      "printf 'MemTotal: 1048576 kB\\nMemAvailable: 1048576 kB\\n' >/run/meminfo\n"
      "mount --bind /run/meminfo /proc/meminfo\n"
      "LD_PRELOAD=/run/rival.so $scenario allocate 100");
  EXPECT_TRUE(mentions(job.output, {"got NULL"})) << job;
  EXPECT_TRUE(mentions(job.errors, {"host's memory"})) << job;
}

}  // namespace
}  // namespace transom::test
