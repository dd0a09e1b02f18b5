// Jobs with more PEs on other hosts than a PE may connect to.
#include <thread>

#include "rma/request.h"
#include "transport/checks.h"
#include "transport/pause.h"
#include "transport/platform.h"
#include "transport/setup.h"

namespace transom::test {
namespace {

constexpr Atomic add_one{AtomicOp::add, 8, 1};

class Relays : public CleanTest {
 protected:
  // With these, PE 1 has links to 5 alone, which relays for 4, 6 and 7.
  const std::vector<int> two_hosts{0, 0, 0, 0, 1, 1, 1, 1};

  static Job start(const std::vector<int>& hosts, unsigned direct_peers) {
    return {hosts, [=](Settings& settings, int /*pe*/) {
              settings.transports = platform::between_hosts();
              settings.direct_peers = direct_peers;
            }};
  }

  // Connections to other hosts that the PE has made or accepted so far.
  static uint64_t connections(Pe& pe) {
    return pe.count(platform::between_hosts().verbs ? Counter::queue_pairs : Counter::connections);
  }

  static void put_word(Pe& from, size_t offset, uint64_t value, int pe) {
    from.context().put(in_heap(offset), &value, sizeof value, pe, Mode::blocking);
  }

  static uint64_t get_word(Pe& from, size_t offset, int pe) {
    uint64_t value = 0;
    from.context().get(&value, in_heap(offset), sizeof value, pe, Mode::blocking);
    return value;
  }

  static void put_a_megabyte(Pe& from, int pe, uint64_t seed) {
    const std::vector<std::byte> data = pattern(MiB, seed);
    from.context().put(in_heap(MiB), data.data(), MiB, pe, Mode::blocking);
  }

  // Whether that PE answers without its host's relay.
  static bool is_direct(Job& job, int relay, int pe) {
    // A put would wait for the link. Unlike a get, this earns the relay no direct connection.
    uint64_t unused = 0;
    job[1].context().atomic(in_heap(8), add_one, &unused, relay, Mode::blocking);
    Request request(job[1].context());
    std::optional<Pause> paused(std::in_place, job, relay);
    put_word(job[1], 0, 1, pe);
    job[1].context().quiet(pe, &request);
    const bool names_relay =
        request.advance() != Task::Status::finished &&
        request.describe().starts_with(concat("PE ", relay, " on h1, which relays"));
    // A direct one finishes during the pause.
    if (names_relay) paused.reset();
    if (request.is_pending()) wait_for(job[1].local().progress(), request);
    return !names_relay;
  }
};

TEST_F(Relays, AllReachAllOnUnevenHosts) {
  Job job = start({0, 1, 0, 2, 0, 1, 0, 1, 0}, 1);
  const auto pes = static_cast<uint64_t>(job.pes());
  job.on_all([&](Pe& pe) {
    const uint64_t self = pe.number();
    for (int other = 0; other < job.pes(); ++other) {
      const std::vector<std::byte> block = pattern(20 * KiB, self * pes + other);
      pe.context().put(in_heap((self + 1) * 32 * KiB), block.data(), block.size(), other,
                       Mode::blocking);
      put_word(pe, 8 + 8 * self, self * pes + other, other);
      for (int i = 0; i < 100; ++i)
        pe.context().atomic(in_heap(0), add_one, nullptr, other, Mode::blocking);
    }
    pe.context().quiet();
    job.barrier();
    for (int other = 0; other < job.pes(); ++other) {
      EXPECT_TRUE(holds(pe.heap((other + 1) * 32 * KiB, 20 * KiB), other * pes + self));
      EXPECT_EQ(get_word(pe, 8 + 8 * self, other), self * pes + other);
      EXPECT_EQ(get_word(pe, 0, other), 100 * pes);
    }
  });
  job.finish();
}

TEST_F(Relays, OneConnectionServesAHostAndNeedsOnlyItsRelay) {
  Job job = start(two_hosts, 1);
  const uint64_t before = connections(job[1]);
  {
    const Pause target(job, 6);
    for (const int pe : {4, 5, 6, 7}) put_word(job[1], 0, 40 + pe, pe);
    job[1].context().quiet();
  }
  for (const int pe : {4, 5, 6, 7}) EXPECT_EQ(job[pe].word(0), 40U + pe);
  EXPECT_EQ(connections(job[1]) - before, 1U);
  job.finish();
}

TEST_F(Relays, ARelayRefusesWhatLiesPastANeighboursHeap) {
  Job job = start(two_hosts, 1);
  put_word(job[1], job[6].settings().symmetric_size, 1, 6);
  EXPECT_TRUE(mentions(error_of([&] { job[1].context().quiet(); }), "not symmetric memory"));
  job.finish();
}

TEST_F(Relays, TheBusyPeerGetsTheDirectConnection) {
  Job job = start(two_hosts, 1);
  EXPECT_FALSE(is_direct(job, 5, 6));
  put_a_megabyte(job[1], 6, 1);
  job[1].context().quiet();
  EXPECT_TRUE(is_direct(job, 5, 6));
  uint64_t seed = 1;
  EXPECT_TRUE(eventually([&] {
    put_a_megabyte(job[1], 7, ++seed);
    job[1].context().quiet();
    EXPECT_TRUE(holds(job[7].heap(MiB, MiB), seed));
    return is_direct(job, 5, 7);
  }));
  EXPECT_FALSE(is_direct(job, 5, 6));
  EXPECT_TRUE(holds(job[6].heap(MiB, MiB), 1));
  job.finish();
}

TEST_F(Relays, AFullTargetRefusesUntilAConnectionEnds) {
  Job job = start(two_hosts, 1);
  std::unique_ptr<Context> first = job[0].local().open_context(false);
  first->put(in_heap(MiB), job[0].heap(0, MiB).data(), MiB, 6, Mode::blocking);
  first->quiet();
  put_a_megabyte(job[1], 6, 2);
  job[1].context().quiet();
  EXPECT_TRUE(holds(job[6].heap(MiB, MiB), 2));
  EXPECT_FALSE(is_direct(job, 5, 6));
  first.reset();
  EXPECT_TRUE(eventually([&] {
    put_a_megabyte(job[1], 6, 3);
    job[1].context().quiet();
    return is_direct(job, 5, 6);
  }));
  job.finish();
}

// The control segment stands for all that no relay maps.
TEST_F(Relays, WhatLeavesTheRelayStaysBehindWhatItHas) {
  const Address unmapped{SegmentId::control, 3 * KiB};
  for (const bool by_tunnel : {true, false}) {
    Job job = start(two_hosts, 1);
    Context& context = job[1].context();
    EXPECT_EQ(get_word(job[1], 0, 6), 0U);
    const std::vector<std::byte> flags(MiB, std::byte{7});
    const std::byte* landed =
        job[6].local().memory().mapped(by_tunnel ? unmapped : in_heap(MiB), 6);
    std::optional<Pause> relay(std::in_place, job, 5);
    put_word(job[1], 0, 41, 6);
    context.fence();
    context.put(by_tunnel ? unmapped : in_heap(MiB), flags.data(), by_tunnel ? 1 : MiB, 6,
                Mode::nonblocking);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    EXPECT_EQ(*landed, std::byte{0});
    relay.reset();
    context.quiet(6);
    EXPECT_EQ(job[6].word(0), 41U);
    EXPECT_EQ(*landed, flags[0]);
    job.finish();
  }
}

TEST_F(Relays, AStoppedPeHoldsUpOnlyItsOwnTunnel) {
  Job job = start(two_hosts, 0);
  const Address unmapped{SegmentId::control, 2 * KiB};
  const std::vector<std::byte> data = pattern(2 * KiB, 5);
  for (const int pe : {6, 7}) job[1].context().put(unmapped, data.data(), 1, pe, Mode::blocking);
  job[1].context().quiet();
  std::optional<Pause> target(std::in_place, job, 6);
  const std::unique_ptr<Context> held = job[1].local().open_context(false);
  // Twice the tunnel's window.
  for (int i = 0; i < 250; ++i) held->put(unmapped, data.data(), data.size(), 6, Mode::nonblocking);
  Request request(*held);
  held->quiet(6, &request);
  EXPECT_NE(request.advance(), Task::Status::finished);
  EXPECT_TRUE(mentions(request.describe(), "PE 6 on h1 to answer by way of PE 5 on h1"));
  for (int i = 0; i < 250; ++i)
    job[1].context().put(unmapped, data.data(), data.size(), 7, Mode::blocking);
  job[1].context().quiet();
  target.reset();
  wait_for(job[1].local().progress(), request);
  for (const int pe : {6, 7}) {
    EXPECT_TRUE(holds({job[pe].local().memory().mapped(unmapped, pe), data.size()}, 5));
  }
  job.on_all([](Pe& pe) { pe.local().leave(); });
}

TEST_F(Relays, SurvivorsNeedNoRelay) {
  Job job = start(two_hosts, 1);
  const Address unmapped{SegmentId::control, 3 * KiB};
  uint64_t value = 9;
  job[1].context().notify(in_heap(8), add_one, 4);
  put_word(job[1], 0, 1, 6);
  job[1].context().put(unmapped, &value, sizeof value, 7, Mode::blocking);
  job[1].context().quiet();
  job.on_all([](Pe& pe) { pe.local().membership().opt_in(); });
  {
    // The relay never answers this.
    const Pause relay(job, 5);
    job[1].context().notify(in_heap(8), add_one, 5);
    job[1].local().abandon(5, "it is stopped");
    for (const int pe : {4, 6, 7}) put_word(job[1], 0, pe, pe);
    job[1].context().quiet();
  }
  for (const int pe : {4, 6, 7}) EXPECT_EQ(job[pe].word(0), static_cast<uint64_t>(pe));
  EXPECT_TRUE(job[1].local().membership().has_failed(5));
}

TEST_F(Relays, AFurtherPeAddsFewBytesToTheStart) {
  const auto bytes_of_a_start = [](size_t pes) {
    std::vector<int> hosts(pes);
    std::fill_n(hosts.rbegin(), pes / 2, 1);
    Job job = start(hosts, 1);
    const size_t bytes = job[0].bytes_merged();
    job.finish();
    return bytes;
  };
  EXPECT_LE(bytes_of_a_start(12) - bytes_of_a_start(4), 8 * 16U);
}

}  // namespace
}  // namespace transom::test
