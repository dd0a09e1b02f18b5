// Limits and topology, on machines that are described by files.
#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <cstdlib>

#include "base/bytes.h"
#include "base/descriptor.h"
#include "memory/limits.h"
#include "support/scratch.h"
#include "support/text_checks.h"
#include "topology/system_files.h"
#include "topology/topology.h"
#include "unit/child.h"

namespace transom::test {
namespace {

class Machine : public testing::Test {
 protected:
  // 64 GiB, of which 32 are available.
  Machine() {
    root_.write("proc/meminfo",
                "MemTotal: 67108864 kB\nMemFree: 1 kB\nMemAvailable: 33554432 kB\n");
  }

  void use_version_2() {
    root_.write("proc/self/cgroup", "0::/job/step\n");
    root_.write("proc/self/mountinfo", "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n");
  }

  // As in a container, which sees only its own part of each hierarchy.
  void use_version_1() {
    root_.write("proc/self/cgroup", "5:cpuset:/\n4:memory:/box/7\n3:cpu,cpuacct:/box/7\n0::/\n");
    root_.write("proc/self/mountinfo",
                "30 24 0:26 / /cg/unified rw - cgroup2 cgroup2 rw\n"
                "31 24 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
                "32 24 0:28 /box/70 /other rw - cgroup cgroup rw,memory\n"
                "33 24 0:28 /box/7 /cg/memory rw - cgroup cgroup rw,memory\n"
                "34 24 0:29 /box/7 /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n");
  }

  void write(std::string_view name, std::string_view text) { root_.write(name, text); }
  size_t capacity(int pes) { return heap_capacity(pes, pes, root_.path()).size; }
  uint64_t innermost_cgroup() { return memory_cgroups(root_.path())[0]; }

  std::string refusal(size_t size, int pes, const std::map<uint64_t, int>& of_cgroup = {}) {
    return error_of([&] { check_memory_available(size, {pes, of_cgroup}, root_.path()); });
  }

  std::string refusal(size_t size, const Sharers& sharers) {
    return error_of([&] { check_memory_available(size, sharers, root_.path()); });
  }

  void limit_resident_set(uint64_t size) {
    write("proc/self/limits", concat("Max resident set  ", size, "  ", size, "  bytes\n"));
  }

  unsigned cores_among_eight() {
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    for (size_t cpu = 0; cpu < 8; ++cpu) CPU_SET(cpu, &cpus);
    return usable_cores(cpus, root_.path());
  }

 private:
  Scratch root_;
};

TEST_F(Machine, TheHostsPesShareItsMemory) {
  EXPECT_EQ(capacity(4), 64 * GiB);
  EXPECT_EQ(capacity(7) % (2 * MiB), 0U);
  EXPECT_EQ(refusal(7 * GiB, 4), "");
  EXPECT_TRUE(mentions(refusal(8 * GiB, 4), {"8 GiB", "4 PEs", "host's memory", "fewer PEs"}));
  EXPECT_NE(refusal(SIZE_MAX / 2 + 1, 2), "");
}

TEST_F(Machine, AnAncestorsLimitCountsAndCachedFilesDoNot) {
  use_version_2();
  write("cg/job/step/memory.max", "max\n");
  write("cg/job/memory.max", concat(4 * GiB, "\n"));
  write("cg/job/memory.current", concat(3 * GiB, "\n"));
  write("cg/job/memory.stat", concat("anon 1\ninactive_file ", GiB, "\nactive_file ", GiB, "\n"));
  EXPECT_EQ(capacity(2), 16 * GiB);
  EXPECT_EQ(refusal(GiB, 2), "");
  EXPECT_TRUE(mentions(refusal(3 * GiB / 2, 2), {"4 GiB", "cg/job/memory.max", "scheduler"}));
}

TEST_F(Machine, ALimitOfEachTaskIsNotDividedAmongTheHostsPes) {
  use_version_2();
  write("cg/job/step/memory.max", concat(4 * GiB, "\n"));
  EXPECT_EQ(refusal(3 * GiB, 8, {{innermost_cgroup(), 1}}), "");
  EXPECT_TRUE(mentions(refusal(3 * GiB, 8, {{innermost_cgroup(), 2}}), {"2 PEs", "memory.max"}));
  EXPECT_TRUE(
      mentions(refusal(3 * GiB, 16, {{innermost_cgroup(), 1}}), {"16 PEs", "host's memory"}));
}

TEST_F(Machine, ARefusalNamesTheTightestLimit) {
  use_version_2();
  write("cg/job/memory.max", concat(4 * GiB, "\n"));
  EXPECT_TRUE(mentions(refusal(100 * GiB, 1), {"cg/job/memory.max"}));
}

TEST_F(Machine, AContainersVersion1LimitCounts) {
  use_version_1();
  write("cg/memory/memory.limit_in_bytes", concat(GiB, "\n"));
  write("cg/memory/memory.usage_in_bytes", concat(GiB, "\n"));
  write("cg/memory/memory.stat", concat("inactive_file 0\ntotal_inactive_file ", GiB / 2, "\n"));
  EXPECT_EQ(capacity(1), 4 * GiB);
  EXPECT_EQ(refusal(400 * MiB, 1), "");
  EXPECT_TRUE(mentions(refusal(500 * MiB, 1), {"1 GiB", "memory.limit_in_bytes"}));

  write("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(capacity(1), 256 * GiB);
}

TEST_F(Machine, SlurmsLimitCountsWithoutACgroup) {
  limit_resident_set(GiB);
  write("proc/self/status", "RssAnon: 65536 kB\nRssFile: 32768 kB\nRssShmem: 999999 kB\n");
  write("proc/7/status", "RssAnon: 262144 kB\nRssFile: 32768 kB\n");
  in_child([&] {
    unsetenv("SLURM_JOB_ID");
    EXPECT_EQ(refusal(2 * GiB, 2), "");

    setenv("SLURM_JOB_ID", "1", 1);
    const Descriptor heap(memfd_create("heap", 0));
    ASSERT_EQ(fallocate(heap.get(), 0, 0, 8 * MiB), 0);
    const Sharers two{.of_host = 2, .memory_files = {heap.get()}, .neighbours = {7}};
    setenv("SLURM_STEP_ID", "0", 1);
    setenv("SLURM_STEP_NUM_TASKS", "2", 1);
    // Less a reserve of 64 MiB, 96 and 288 MiB of private memory, and two heaps.
    EXPECT_EQ(refusal(280 * MiB, two), "");
    EXPECT_TRUE(mentions(refusal(281 * MiB, two), {"2 PEs", "560 MiB of 1 GiB", "Slurm", "--mem"}));

    setenv("OMPI_COMM_WORLD_SIZE", "2", 1);
    EXPECT_TRUE(mentions(refusal(280 * MiB, two), {"496 MiB of 1 GiB"}));
  });
}

TEST_F(Machine, SlurmsCgroupMayAllowMoreThanTheJobAskedFor) {
  limit_resident_set(GiB);
  use_version_2();
  write("proc/self/cgroup", "0::/slurmstepd.scope/job_1\n");
  in_child([&] {
    setenv("SLURM_JOB_ID", "1", 1);
    write("cg/slurmstepd.scope/job_1/memory.max", "max\n");
    EXPECT_TRUE(mentions(refusal(GiB, 1), {"--mem"}));
    write("cg/slurmstepd.scope/job_1/memory.max", concat(2 * GiB, "\n"));
    EXPECT_EQ(refusal(GiB, 1), "");
    EXPECT_TRUE(mentions(refusal(2 * GiB, 1), {"memory.max"}));
  });
}

TEST_F(Machine, ACpuQuotaCountsInWholeCores) {
  EXPECT_EQ(cores_among_eight(), 8U);
  use_version_2();
  write("cg/job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(cores_among_eight(), 8U);
  write("cg/job/cpu.max", "250000 100000\n");
  EXPECT_EQ(cores_among_eight(), 2U);

  use_version_1();
  write("cg/cpu/cpu.cfs_period_us", "100000\n");
  write("cg/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cores_among_eight(), 8U);
  write("cg/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cores_among_eight(), 1U);
}

TEST(Topology, SeesTheThreadsBinding) {
  in_child([] {
    const int cpu = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    const cpu_set_t allowed = allowed_cpus();
    EXPECT_TRUE(CPU_EQUAL(&allowed, &one));
    EXPECT_TRUE(mentions(Topology().describe(), {"NUMA node", concat("may use CPUs ", cpu, "\n")}));
  });
}

// An object's CPUs and NUMA nodes, as attributes in hwloc's XML.
std::string sets(int first_cpu, int last_cpu, const char* nodes, const Words& kinds) {
  std::string cpus;
  for (int word = last_cpu / 32; word >= 0; --word) {
    unsigned bits = 0;
    for (int cpu = first_cpu; cpu <= last_cpu; ++cpu) bits |= cpu / 32 == word ? 1U << cpu % 32 : 0;
    std::array<char, 16> digits{};
    std::snprintf(digits.data(), digits.size(), "0x%08x", bits);
    cpus += concat(cpus.empty() ? "" : ",", digits.data());
  }
  std::string text;
  for (const std::string& kind : kinds) {
    text += concat(" ", kind, "cpuset=\"", cpus, "\" ", kind, "nodeset=\"", nodes, "\"");
  }
  return text;
}

// One CPU and one RDMA device.
std::string package(int number, int cpu, const char* nic) {
  const auto object = [&](const char* type, int index) {
    return concat("<object type=\"", type, "\" os_index=\"", index, "\"",
                  sets(cpu, cpu, number == 0 ? "0x1" : "0x2", {"", "complete_"}));
  };
  return concat(object("Package", number), ">", object("NUMANode", number), "/>", object("PU", cpu),
                R"(/><object type="PCIDev" pci_type="0207 [15b3:1017] [15b3:0007] 00" )",
                R"(pci_busid="0000:0)", number, R"(:00.0"><object type="OSDev" name=")", nic,
                R"(" osdev_type="3"/></object></object>)");
}

// The other package is not allowed, as under a scheduler that gave the job only this one.
TEST(Topology, TheNicOfOurOwnPackageIsNearest) {
  const Scratch scratch;
  const int cpu = sched_getcpu();
  scratch.write(
      "machine.xml",
      concat(R"(<topology version="2.0"><object type="Machine" os_index="0")",
             sets(cpu, cpu + 1, "0x3", {"", "complete_"}), sets(cpu, cpu, "0x1", {"allowed_"}), ">",
             package(0, cpu, "near"), package(1, cpu + 1, "far"), "</object></topology>\n"));
  in_child([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    setenv("HWLOC_XMLFILE", (scratch / "machine.xml").c_str(), 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    const Topology topology;
    EXPECT_LT(topology.distance_to_nic("near"), topology.distance_to_nic("far"));
    EXPECT_LT(topology.distance_to_nic("far"), topology.distance_to_nic("rxe0"));
  });
}

}  // namespace
}  // namespace transom::test
