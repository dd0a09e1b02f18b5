// What a cluster's NICs ask of a job: a choice among them, and care with their limits.
#include <sys/mount.h>

#include <filesystem>

#include "transport/checks.h"
#include "transport/hosts.h"
#include "transport/machines.h"
#include "transport/pause.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

using verbs_double::bytes_carried;

class Cluster : public CleanTest {
 protected:
  // Each host has the devices whose names start with its own.
  static Job start(const std::vector<int>& hosts, unsigned rails = 1) {
    return {hosts, [&](Settings& settings, int pe) {
              settings.rails = rails;
              settings.verbs_devices.wanted = {concat("h", hosts[pe], "*")};
            }};
  }

  static void all_to_all(Job& job, size_t size) {
    job.on_all([&](Pe& pe) {
      const std::vector<std::byte> data = pattern(size, pe.number());
      for (int other = 0; other < job.pes(); ++other) {
        pe.context().put(in_heap(pe.number() * size), data.data(), size, other, Mode::blocking);
      }
      pe.context().quiet();
      job.barrier();
      for (int other = 0; other < job.pes(); ++other) {
        EXPECT_TRUE(holds(pe.heap(other * size, size), other));
      }
    });
    EXPECT_EQ(job.total(Counter::tcp_bytes), 0U);
  }
};

TEST_F(Cluster, ThePesOfAHostSpreadOverItsNics) {
  verbs_double::install(
      {.devices = {{.name = "h0a"}, {.name = "h0b"}, {.name = "h1a"}, {.name = "h1b"}}});
  Job job = start({0, 0, 1, 1});
  all_to_all(job, 100 * KiB);
  for (const char* name : {"h0a", "h0b", "h1a", "h1b"})
    EXPECT_GT(bytes_carried(name), 200 * KiB) << name;
  job.finish();
}

// The first NICs of the hosts are on different fabrics, and so are their second.
TEST_F(Cluster, FabricsThatDoNotMeetAreNeverPaired) {
  for (const unsigned rails : {1, 2}) {
    verbs_double::install({.devices = {{.name = "h0a", .network = 0},
                                       {.name = "h0b", .network = 1},
                                       {.name = "h0c", .network = 2},
                                       {.name = "h1a", .network = 1},
                                       {.name = "h1b", .network = 0}}});
    Job job = start({0, 0, 1, 1}, rails);
    all_to_all(job, 200 * KiB);
    for (const char* name : {"h0a", "h1b"}) EXPECT_GT(bytes_carried(name), 100 * KiB) << name;
    for (const char* name : {"h0b", "h1a"})
      EXPECT_EQ(bytes_carried(name) > 100 * KiB, rails == 2) << name;
    EXPECT_LT(bytes_carried("h0c"), KiB);
    job.finish();
    platform::expect_clean();
  }
}

// Without relays these would need 3 for each of 36 pairs.
TEST_F(Cluster, ThePesOfAHostShareItsQueuePairs) {
  verbs_double::install(
      {.devices = {{.name = "h0", .max_queue_pairs = 48}, {.name = "h1", .max_queue_pairs = 48}}});
  Job job = start({0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1});
  for (int round = 0; round < 9; ++round) {
    all_to_all(job, 128 * KiB);
  }
  job.finish();
}

// A host that has_rdma_device() and cannot use it gets the notice.
TEST_F(Cluster, ASlingshotNicIsAReasonForTcp) {
  verbs_double::install({.devices = {}});
  in_parallel(1, [](int /*unused*/) {
    enter_host(0);
    ASSERT_EQ(mount("tmpfs", "/sys/class", "tmpfs", 0, nullptr), 0);
    EXPECT_FALSE(has_rdma_device());
    std::filesystem::create_directories("/sys/class/cxi/cxi0");
    EXPECT_TRUE(has_rdma_device());
    EXPECT_TRUE(mentions(error_of([] { usable_ports(Settings()); }), "Slingshot"));
  });
}

TEST_F(Cluster, OnlyAJobWithoutRelaysGivesCountersToTheNic) {
  for (const unsigned direct_peers : {1, 2}) {
    Job job({0, 0, 1, 1}, [&](Settings& settings, int) { settings.direct_peers = direct_peers; });
    EXPECT_EQ(job[0].local().may_have_nic_words(), direct_peers == 2);
    job.finish();
  }
}

TEST_F(Cluster, AnXorThatTheNicExecutesDoesNotWait) {
  Job job(2, (with::verbs() + with::nic_atomics()).configure);
  Context& context = job[0].context();
  context.atomic(in_heap(0), {AtomicOp::add, 8, 1}, nullptr, 1, Mode::blocking);
  context.quiet();
  verbs_double::stall(1);
  context.atomic(in_heap(0), {AtomicOp::bit_xor, 8, 7}, nullptr, 1, Mode::blocking);
  verbs_double::resume();
  context.quiet();
  EXPECT_EQ(job[1].word(0), 6U);
  job.finish();
}

TEST_F(Cluster, ManyStreamsToOnePeNeverLackAReceive) {
  constexpr int pes = 64;
  constexpr size_t adds = 4000;
  Job job(pes, [](Settings& settings, int pe) {
    with::verbs().configure(settings, pe);
    settings.symmetric_size = 64 * KiB;
  });
  const auto stream = [&](Pe& pe, size_t count) {
    for (size_t i = 0; i < count && pe.number() != 0; ++i) {
      pe.context().atomic(in_heap(0), {AtomicOp::add, 8, 1 << 20}, nullptr, 0, Mode::blocking);
    }
  };
  const size_t locked = verbs_double::locked_bytes();
  job.on_all([&](Pe& pe) {
    stream(pe, 1);
    pe.context().quiet();
  });
  {
    const Pause target(job, 0);
    job.on_all([&](Pe& pe) { stream(pe, adds); });
  }
  job.on_all([&](Pe& pe) {
    stream(pe, adds);
    pe.context().quiet();
  });
  EXPECT_EQ(job[0].word(0) >> 20, (pes - 1) * (2 * adds + 1));
  EXPECT_EQ(verbs_double::refused_messages(), 0U);
  // The target has one end of each connection.
  EXPECT_LE((verbs_double::locked_bytes() - locked) / 2, 12 * MiB);
  job.finish();
}

}  // namespace
}  // namespace transom::test
