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
    return {hosts,
            [&](Settings& settings, int pe) {
              settings.rails = rails;
              settings.verbs_devices.wanted = {concat("h", hosts[pe], "*")};
            },
            LocalPe::Watching::job};
  }

  // With one PE and one port on each fabric for each host, whose NICs soon give up.
  static Job start_survivors(int hosts, unsigned rails) {
    verbs_double::Machine machine{.devices = {}};
    std::vector<int> places;
    for (int host = 0; host < hosts; ++host) {
      places.push_back(host);
      for (int rail = 0; rail < static_cast<int>(rails); ++rail) {
        machine.devices.push_back({.name = concat("h", host, "r", rail), .network = rail});
      }
    }
    verbs_double::install(machine);
    return {places,
            [&](Settings& settings, int pe) {
              with::quick_retries().configure(settings, pe);
              settings.rails = rails;
              settings.verbs_devices.wanted = {concat("h", pe, "r0"), concat("h", pe, "r1")};
              settings.verbs_devices.wanted.resize(rails);
            },
            LocalPe::Watching::job};
  }

  static void opt_in(Job& job) {
    job.on_all([](Pe& pe) { pe.local().membership().opt_in(); });
  }

  // It is striped, so it meets a fault of any rail.
  static std::string error_of_put(Job& job, int from, int to) {
    return error_of([&] {
      job[from].context().put(in_heap(0), job[from].heap(MiB, MiB).data(), MiB, to, Mode::blocking);
      job[from].context().quiet();
    });
  }

  static void all_to_all(Job& job, size_t size, bool needs_tcp = false) {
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
    EXPECT_EQ(job.total(Counter::tcp_bytes) != 0, needs_tcp);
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

// Each PE watches the next over a socket.
TEST_F(Cluster, APeerThatTheNicReachesHasNoSocket) {
  Job job(
      {0, 1, 2, 3, 4, 5}, [](Settings&, int) {}, LocalPe::Watching::job);
  all_to_all(job, 8);
  all_to_all(job, 100 * KiB);
  for (int pe = 0; pe < job.pes(); ++pe) EXPECT_EQ(job[pe].count(Counter::connections), 2U);
  job.finish();
}

TEST_F(Cluster, AJobEndsThoughTheNicsLoseItsGoodbyes) {
  Job job(
      {0, 1, 2, 3}, [](Settings&, int) {}, LocalPe::Watching::job);
  all_to_all(job, 8);
  verbs_double::stall(1);
  job.finish();
  EXPECT_TRUE(verbs_double::has_stalled());
}

// The NIC would retry for a minute, and PE 0 does not watch PE 2.
TEST_F(Cluster, ASurvivorHasASocketToEachOfItsPeers) {
  Job job(
      {0, 1, 2, 3}, [](Settings&, int) {}, LocalPe::Watching::job);
  all_to_all(job, 8);
  opt_in(job);
  EXPECT_TRUE(eventually([&] { return job.total(Counter::connections) == 4 * 3; }));
  job.finish();
}

// Each has a share of 12. MPI keeps 3 and direct connections 6, which leaves 3 for 6 peers.
TEST_F(Cluster, SurvivorsTakeTcpPastTheirShareOfQueuePairs) {
  verbs_double::install(
      {.devices = {{.name = "h0", .max_queue_pairs = 72}, {.name = "h1", .max_queue_pairs = 72}}});
  Job job(
      {0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1},
      [](Settings& settings, int pe) {
        settings.verbs_devices.wanted = {concat("h", pe / 6)};
        settings.registration = RegistrationPolicy::staged;
      },
      LocalPe::Watching::job);
  opt_in(job);
  for (int round = 0; round < 9; ++round) all_to_all(job, 128 * KiB, true);
  EXPECT_GT(job.total(Counter::rendezvous), 0U);
  EXPECT_LE(std::ranges::count(verbs_double::live_objects(), "qp"), 2 * 72 * 3 / 4);
  job.finish();
}

TEST_F(Cluster, APeBehindADeadUplinkEvictsNobody) {
  for (const unsigned rails : {1, 2}) {
    Job job = start_survivors(4, rails);
    opt_in(job);
    EXPECT_EQ(error_of_put(job, 0, 2), "");
    verbs_double::cut_uplink(concat("h0r", rails - 1));
    EXPECT_NE(error_of_put(job, 0, 2), "");
    EXPECT_TRUE(eventually([&] { return !job[0].failure().empty(); }));
    EXPECT_TRUE(mentions(job[0].failure(), "check this host's switch and its uplinks"));
    for (const int pe : {1, 2, 3}) {
      EXPECT_TRUE(eventually([&] { return job[pe].local().membership().has_failed(0); }));
      EXPECT_EQ(error_of_put(job, pe, pe % 3 + 1), "");
      EXPECT_EQ(job[pe].local().membership().failed_pes(), std::vector{0});
      EXPECT_EQ(job[pe].failure(), "");
    }
  }
}

// Hosts 0 to 2 still reach each other.
TEST_F(Cluster, TheHostsOfASwitchWithADeadUplinkEvictNobody) {
  Job job = start_survivors(9, 1);
  opt_in(job);
  all_to_all(job, 8);
  for (const char* name : {"h0r0", "h1r0", "h2r0"}) verbs_double::cut_uplink(name);
  EXPECT_NE(error_of_put(job, 0, 5), "");
  EXPECT_TRUE(eventually([&] { return !job[0].failure().empty(); }));
  EXPECT_TRUE(mentions(job[0].failure(), "its uplinks"));
  EXPECT_NE(error_of_put(job, 8, 1), "");
  EXPECT_TRUE(eventually([&] { return !job[1].failure().empty(); }));
  for (int pe = 3; pe < job.pes(); ++pe) EXPECT_EQ(job[pe].failure(), "");
}

TEST_F(Cluster, AFaultOfTheNicAfterAGoodbyeIsReported) {
  Job job(
      {0, 1, 2, 3},
      [](Settings& settings, int pe) { with::quick_retries().configure(settings, pe); },
      LocalPe::Watching::job);
  all_to_all(job, 8);
  verbs_double::lose_packets_for(std::chrono::hours(1));
  auto leaving = std::async(std::launch::async, [&] { job[0].local().leave(); });
  EXPECT_TRUE(eventually([&] { return !job[0].failure().empty(); }));
  EXPECT_TRUE(mentions(job[0].failure(), "lost PE 2 on h2"));
  for (const int pe : {1, 3}) job.destroy(pe);
  EXPECT_THROW(leaving.get(), Interrupted);
}

// With two hosts there is no third to try.
TEST_F(Cluster, APeerBehindADeadUplinkIsEvicted) {
  for (const int hosts : {2, 4}) {
    Job job = start_survivors(hosts, 1);
    opt_in(job);
    EXPECT_EQ(error_of_put(job, 0, 1), "");
    verbs_double::cut_uplink("h1r0");
    EXPECT_TRUE(mentions(error_of_put(job, 0, 1), "lost PE 1 on h1"));
    EXPECT_TRUE(eventually([&] { return !job[1].failure().empty(); }));
    EXPECT_TRUE(mentions(job[1].failure(), "has cut this PE off"));
    for (int pe = 2; pe < hosts; ++pe) {
      EXPECT_TRUE(eventually([&] { return job[pe].local().membership().has_failed(1); }));
      EXPECT_EQ(error_of_put(job, 0, pe), "");
    }
    EXPECT_EQ(job[0].failure(), "");
  }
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
