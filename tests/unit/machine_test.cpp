// Limits and topology, on machines that are described by files.
#include "base/bytes.h"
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
  size_t capacity(int pes) { return heap_capacity(pes, pes, root_.path()); }

  std::string refusal(size_t size, int pes) {
    return error_of([&] { check_memory_available(size, pes, root_.path()); });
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
  EXPECT_EQ(capacity(4), 16 * GiB);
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
  EXPECT_EQ(capacity(2), 2 * GiB);
  EXPECT_EQ(refusal(GiB, 2), "");
  EXPECT_TRUE(mentions(refusal(3 * GiB / 2, 2), {"4 GiB", "cg/job/memory.max", "scheduler"}));
}

TEST_F(Machine, AContainersVersion1LimitCounts) {
  use_version_1();
  write("cg/memory/memory.limit_in_bytes", concat(GiB, "\n"));
  write("cg/memory/memory.usage_in_bytes", concat(GiB, "\n"));
  write("cg/memory/memory.stat", concat("inactive_file 0\ntotal_inactive_file ", GiB / 2, "\n"));
  EXPECT_EQ(capacity(1), GiB);
  EXPECT_EQ(refusal(400 * MiB, 1), "");
  EXPECT_TRUE(mentions(refusal(500 * MiB, 1), {"1 GiB", "memory.limit_in_bytes"}));

  write("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(capacity(1), 64 * GiB);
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

// hwloc's XML for a package with one CPU and one RDMA device.
std::string package(int number, int cpu, const char* nic) {
  std::string mask =
      concat("0x", std::string_view("1248").substr(cpu % 4, 1), std::string(cpu % 32 / 4, '0'));
  for (int word = 0; word < cpu / 32; ++word) mask += ",0x0";
  const std::string sets =
      concat(" cpuset=\"", mask, "\" complete_cpuset=\"", mask, "\" nodeset=\"0x", number + 1,
             "\" complete_nodeset=\"0x", number + 1, "\"");
  return concat("<object type=\"Package\" os_index=\"", number, "\"", sets, ">\n",
                "<object type=\"NUMANode\" os_index=\"", number, "\"", sets, "/>\n",
                "<object type=\"PU\" os_index=\"", cpu, "\"", sets, "/>\n",
                "<object type=\"PCIDev\" pci_busid=\"0000:0", number,
                ":00.0\" pci_type=\"0207 [15b3:1017] [15b3:0007] 00\">\n",
                "<object type=\"OSDev\" name=\"", nic,
                "\" osdev_type=\"3\"/>\n</object>\n</object>\n");
}

TEST(Topology, TheNicOfOurOwnPackageIsNearest) {
  const Scratch scratch;
  const int cpu = sched_getcpu();
  scratch.write(
      "machine.xml",
      concat(
          "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<!DOCTYPE topology SYSTEM \"hwloc2.dtd\">\n"
          "<topology version=\"2.0\">\n<object type=\"Machine\" os_index=\"0\" cpuset=\"0xf...f\" "
          "complete_cpuset=\"0xf...f\" nodeset=\"0x3\" complete_nodeset=\"0x3\" "
          "allowed_cpuset=\"0xf...f\" allowed_nodeset=\"0x3\">\n",
          package(0, cpu, "near"), package(1, cpu + 1, "far"), "</object>\n</topology>\n"));
  in_child([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    // NOLINTBEGIN(concurrency-mt-unsafe): the child has one thread
    setenv("HWLOC_XMLFILE", (scratch / "machine.xml").c_str(), 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    // NOLINTEND(concurrency-mt-unsafe)
    const Topology topology;
    EXPECT_LT(topology.distance_to_nic("near"), topology.distance_to_nic("far"));
    EXPECT_LT(topology.distance_to_nic("far"), topology.distance_to_nic("rxe0"));
  });
}

}  // namespace
}  // namespace transom::test
