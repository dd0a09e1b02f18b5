// Devices that lack something, and the resources that a job takes of one that does not.
#include <algorithm>

#include "double/profiles.h"
#include "transport/checks.h"
#include "transport/machines.h"
#include "transport/transport.h"
#include "transport/verbs/queue_pair.h"

namespace transom::test {
namespace {

using Devices = CleanTest;
using verbs_double::Profile;

constexpr size_t bulk = 200 * KiB;

void put_and_check(Job& job, int to, size_t size = bulk) {
  fill(job[0].heap(0, size), size);
  job[0].context().put(in_heap(0), job[0].heap(0, size).data(), size, to, Mode::blocking);
  job[0].context().quiet();
  EXPECT_TRUE(holds(job[to].heap(0, size), size));
}

std::string refusal(const Variant& variant) {
  return error_of([&] { const Job job(2, (with::verbs() + variant).configure); });
}

struct Defect {
  Profile profile;
  const char* words;
};

std::vector<Defect> defects() {
  return {{{.name = "bad0", .port_state = IBV_PORT_DOWN}, "down"},
          {verbs_double::intel_e810_iwarp(), "iWARP"},
          {verbs_double::efa(), "no reliable connections"},
          {{.name = "bad0", .reliable_connections = false}, "reliable"}};
}

TEST(NicRetries, OutlastThePeerTimeoutButNotByMuch) {
  Settings settings;
  for (const uint8_t most : {6, 7}) {
    for (settings.peer_timeout = 1; settings.peer_timeout < 4000; ++settings.peer_timeout) {
      const auto retries = verbs::Retries::of(settings, most);
      ASSERT_LE(retries.count, most);
      ASSERT_GE(retries.count * retries.interval(), settings.peer_timeout);
      ASSERT_LT(retries.until_failure(), 1.7 * settings.peer_timeout);
    }
  }
  settings.verbs_retry_time = 0.25;
  EXPECT_NEAR(verbs::Retries::of(settings, 7).until_failure(), 8 * 0.268, 0.01);
}

TEST_F(Devices, OneThatCannotBeUsedIsAnErrorWithItsReason) {
  for (const Defect& defect : defects()) {
    verbs_double::install({.devices = {defect.profile}});
    const std::string error = refusal({});
    EXPECT_TRUE(mentions(error, defect.profile.name));
    EXPECT_TRUE(mentions(error, defect.words));
    EXPECT_TRUE(mentions(describe_devices({}), defect.words));
    EXPECT_EQ(verbs_double::live_objects(), std::vector<std::string>{});
  }
  verbs_double::install({.devices = {}});
  EXPECT_TRUE(mentions(refusal({}), "device"));
}

TEST_F(Devices, OneThatCannotBeUsedIsPassedOver) {
  for (const Defect& defect : defects()) {
    verbs_double::install({.devices = {defect.profile, {}}});
    Job job(2, with::verbs().configure);
    put_and_check(job, 1);
    job.finish();
  }
}

// A job that has no shared memory and has chosen no transport is as one that spans hosts.
TEST_F(Devices, AJobSaysOnceWhyItRunsOverTcp) {
  for (const Defect& defect : defects()) {
    verbs_double::install({.devices = {defect.profile}});
    testing::internal::CaptureStderr();
    Job job(3, [](Settings& settings, int /*pe*/) { settings.transports.shm = false; });
    put_and_check(job, 2);
    const std::string notices = testing::internal::GetCapturedStderr();
    EXPECT_EQ(std::ranges::count(notices, '\n'), 1) << notices;
    EXPECT_TRUE(mentions(notices, "going on with TCP"));
    EXPECT_TRUE(mentions(notices, defect.profile.name));
    EXPECT_TRUE(mentions(notices, defect.words));
    EXPECT_GE(job[0].count(Counter::tcp_bytes), bulk);
    job.finish();
  }
}

TEST_F(Devices, SettingsThatTheDeviceCannotMeetAreRefused) {
  verbs_double::install(
      {.devices = {{.atomics = false, .windows = verbs_double::Windows::unbindable}}});
  EXPECT_TRUE(mentions(refusal(with::windows()), "TRANSOM_LEASES"));
  EXPECT_TRUE(mentions(refusal({"", [](Settings& s, int) { s.atomics = AtomicsPolicy::nic; }}),
                       "TRANSOM_ATOMICS"));
  EXPECT_TRUE(mentions(
      refusal({"", [](Settings& s, int) { s.verbs_devices.wanted = {"absent0"}; }}), "absent0"));
  EXPECT_TRUE(mentions(refusal({"", [](Settings& s, int) { s.verbs_gid_index = 7; }}), "GID"));
}

TEST_F(Devices, PagingThatLacksAnOperationOrDoesNotWorkIsNotUsed) {
  std::vector<Profile> profiles{
      {.on_demand = verbs_double::all_on_demand, .paging_loses_offsets = true}};
  for (const uint32_t lacking : {IBV_ODP_SUPPORT_SEND, IBV_ODP_SUPPORT_WRITE, IBV_ODP_SUPPORT_READ,
                                 IBV_ODP_SUPPORT_ATOMIC}) {
    profiles.push_back({.on_demand = verbs_double::all_on_demand & ~lacking});
  }
  for (const Profile& profile : profiles) {
    verbs_double::install({.devices = {profile}});
    testing::internal::CaptureStderr();
    Job job(2, (with::verbs() + with::on_demand()).configure);
    const std::string notices = testing::internal::GetCapturedStderr();
    EXPECT_TRUE(mentions(notices, "demand"));
    EXPECT_EQ(std::count(notices.begin(), notices.end(), '\n'), 1) << notices;
    EXPECT_EQ(job[1].local().grant_at(job[1].heap(0, 1).data()), Grant::pinned);
    job.finish();
  }
}

TEST_F(Devices, PesThatCannotReachEachOtherGetAnError) {
  verbs_double::install(on::two_rails());
  Job job(2, (with::verbs() + with::quick_retries() +
              Variant{"", [](Settings& settings,
                             int pe) { settings.verbs_devices.wanted = {concat("double", pe)}; }})
                 .configure);
  EXPECT_TRUE(mentions(error_of([&] { put_and_check(job, 1); }), "PE 1"));
}

TEST_F(Devices, AJobOutlivesAnOutageAsLongAsThePeerTimeout) {
  verbs_double::install({.devices = {verbs_double::connectx_roce()}, .speedup = 500});
  Job job(2, with::verbs().configure);
  const std::chrono::seconds peer_timeout(job[0].settings().peer_timeout);
  put_and_check(job, 1);
  verbs_double::lose_packets_for(peer_timeout);
  put_and_check(job, 1, bulk + 1);
  verbs_double::lose_packets_for(2 * peer_timeout);
  EXPECT_TRUE(mentions(error_of([&] { put_and_check(job, 1); }), "does not reach"));
}

TEST_F(Devices, AnAwkwardFabricNeedsNoSetting) {
  const std::vector<Profile> profiles{
      {.routes_timed_out = 3},
      {.gid_table_size = 9 * 255},
      {.link = verbs_double::Link::infiniband, .partition_keys = {0x7fff, 0, 0x8005}},
      {.traffic_class = 106}};
  for (const Profile& profile : profiles) {
    verbs_double::install({.devices = {profile}});
    Job job(2, with::verbs().configure);
    put_and_check(job, 1);
    job.finish();
  }
}

Variant on_own_device() {
  return {"",
          [](Settings& settings, int pe) { settings.verbs_devices.wanted = {concat("nic", pe)}; }};
}

TEST_F(Devices, ThePartitionClassAndLevelCanBeChosen) {
  const auto nic = [](const char* name, std::vector<uint16_t> keys) {
    return Profile{
        .name = name, .partition_keys = std::move(keys), .traffic_class = 7, .service_level = 3};
  };
  verbs_double::install(
      {.devices = {nic("nic0", {0x8001, 0x8002}), nic("nic1", {0x8002, 0x8003})}});
  const auto choosing = [](std::optional<unsigned> partition) {
    return on_own_device() + Variant{"", [=](Settings& settings, int /*pe*/) {
                                       settings.verbs_pkey = partition;
                                       settings.verbs_traffic_class = 7;
                                       settings.verbs_service_level = 3;
                                     }};
  };
  EXPECT_TRUE(mentions(refusal(choosing(4)), "0x0004"));
  {
    Job job(2, (with::verbs() + choosing({})).configure);
    EXPECT_TRUE(mentions(error_of([&] { put_and_check(job, 1); }), "TRANSOM_VERBS_PKEY"));
  }
  Job job(2, (with::verbs() + choosing(2)).configure);
  put_and_check(job, 1);
  job.finish();
}

TEST_F(Devices, OneThatHasNoQueuePairLeftSaysSo) {
  verbs_double::install({.devices = {{.max_queue_pairs = 0}}});
  EXPECT_TRUE(mentions(refusal({}), "at most 0 queue pairs"));
}

TEST_F(Devices, AShortBlockingPutFromTheHeapAwaitsNoAnswer) {
  Job job(2, with::verbs().configure);
  put_and_check(job, 1);
  verbs_double::stall(1);
  fill(job[0].heap(0, KiB), 2);
  job[0].context().put(in_heap(0), job[0].heap(0, KiB).data(), KiB, 1, Mode::blocking);
  fill(job[0].heap(0, KiB), 3);
  verbs_double::resume();
  job[0].context().quiet();
  EXPECT_TRUE(holds(job[1].heap(0, KiB), 2));
  job.finish();
}

TEST_F(Devices, ANonFetchingXorAwaitsNoAnswer) {
  constexpr uint64_t xors = 100;
  Job job(2, with::verbs().configure);
  Context& context = job[0].context();
  uint64_t expected = 0;
  const auto toggle = [&](uint64_t bits) {
    context.atomic(in_heap(0), {AtomicOp::bit_xor, 8, bits}, nullptr, 1, Mode::blocking);
    expected ^= bits;
  };
  toggle(1U << 20);
  context.quiet();
  verbs_double::stall(1);
  for (uint64_t i = 1; i <= xors; ++i) toggle(i);
  EXPECT_EQ(job[1].word(0), 1U << 20);
  verbs_double::resume();
  context.quiet();
  EXPECT_EQ(job[1].word(0), expected);
  job.finish();
}

TEST_F(Devices, AQuietCoversAtomicsAndWritesThatAGetHasPassed) {
  verbs_double::install(
      {.devices = {{.relaxed_ordering = true}}, .placement_delay = std::chrono::seconds(100)});
  Job job(2, (with::verbs() + with::nic_atomics()).configure);
  Context& context = job[0].context();
  uint64_t old = 0;
  for (uint64_t* result : {static_cast<uint64_t*>(nullptr), &old}) {
    context.atomic(in_heap(MiB), {AtomicOp::add, 8, 1}, result, 1, Mode::blocking);
    context.quiet();
    EXPECT_EQ(job[1].word(MiB), old + 1);
  }
  fill(job[0].heap(0, bulk), 1);
  context.put(in_heap(0), job[0].heap(0, bulk).data(), bulk, 1, Mode::blocking);
  context.get(&old, in_heap(MiB), sizeof old, 1, Mode::blocking);
  context.quiet();
  EXPECT_TRUE(holds(job[1].heap(0, bulk), 1));
  job.finish();
}

TEST_F(Devices, AFenceIsFreeOnlyWhereWritesAreSaidToKeepTheirOrder) {
  for (const bool ordered : {false, true}) {
    const Variant told{"",
                       [=](Settings& settings, int) { settings.verbs_ordered_writes = ordered; }};
    Job job(2, (with::verbs() + told).configure);
    put_and_check(job, 1);
    const uint64_t before = job[0].count(Counter::work_requests);
    for (int i = 0; i < 2; ++i) {
      job[0].context().put(in_heap(0), job[0].heap(0, KiB).data(), KiB, 1, Mode::blocking);
      job[0].context().fence();
    }
    EXPECT_EQ(job[0].count(Counter::work_requests) - before, ordered ? 2U : 3U);
    job.finish();
  }
}

TEST_F(Devices, ATargetWithNoKeyToLendSaysSoAndGoesOnServing) {
  Job job(2,
          (with::verbs() + with::staged() + with::push() + with::registration_leases()).configure);
  put_and_check(job, 1);
  verbs_double::fail(verbs_double::Call::reg_mr, 2);
  EXPECT_TRUE(mentions(error_of([&] { put_and_check(job, 1); }), "no memory"));
  put_and_check(job, 1, bulk + 1);
  job.finish();
}

// Read-only memory can be lent only by a second registration, and a staging slot by a window.
TEST_F(Devices, ARegisteredBufferThatCannotBeLentIsStaged) {
  Job job(2, (with::verbs() + with::staged() + with::pull()).configure);
  const size_t fragment = job[0].settings().staging_size;
  const Mapping constants = map_pattern(fragment, 3, PROT_READ);
  job[0].local().register_buffer(constants.range(), false);
  const auto staged_by_a_put = [&](size_t offset) {
    job[0].context().put(in_heap(offset), constants.data(), fragment, 1, Mode::blocking);
    job[0].context().quiet();
    EXPECT_TRUE(holds(job[1].heap(offset, fragment), 3));
    return job[0].count(Counter::staged_bytes);
  };
  EXPECT_EQ(staged_by_a_put(0), 0U);
  verbs_double::fail(verbs_double::Call::reg_mr, 1);
  EXPECT_EQ(staged_by_a_put(fragment), fragment);
  job.finish();
}

TEST_F(Devices, StagingGrowsWithNeitherTheTransferNorThePeers) {
  constexpr int pes = 5;
  for (const Variant& scheme : {with::pull(), with::push()}) {
    Job job(pes, (with::verbs() + with::staged() + with::default_sizes() + scheme).configure);
    const auto locked_after = [&](int to, size_t size) {
      put_and_check(job, to, size);
      job.expect_no_leases();
      return verbs_double::locked_bytes();
    };
    const size_t first = locked_after(1, bulk);
    EXPECT_EQ(locked_after(1, 8 * MiB), first);
    for (int pe = 2; pe < pes; ++pe) locked_after(pe, bulk);
    // Each new peer costs its queues, and less than one slot.
    EXPECT_LT(verbs_double::locked_bytes() - first, (pes - 2) * job[0].settings().staging_size);
    job.finish();
  }
}

TEST_F(Devices, AContextGivesBackItsQueuesAtBothEnds) {
  Job job(2, with::verbs().configure);
  const auto use_contexts = [&](size_t count) {
    std::vector<std::unique_ptr<Context>> contexts;
    while (contexts.size() < count) {
      contexts.push_back(job[0].local().open_context(false));
      contexts.back()->put(in_heap(0), &count, sizeof count, 1, Mode::blocking);
    }
  };
  use_contexts(1);
  const size_t objects = verbs_double::live_objects().size();
  const size_t locked = verbs_double::locked_bytes();
  use_contexts(20);
  EXPECT_TRUE(eventually([&] { return verbs_double::live_objects().size() == objects; }));
  EXPECT_EQ(verbs_double::locked_bytes(), locked);
  job.finish();
}

TEST_F(Devices, APeWhoseOwnNicFailsEvictsNobody) {
  Job job(3, with::verbs().configure);
  job.on_all([](Pe& pe) { pe.local().membership().opt_in(); });
  for (const int pe : {1, 2}) put_and_check(job, pe);
  verbs_double::fail(verbs_double::Call::post_send, 1);
  EXPECT_TRUE(mentions(error_of([&] { put_and_check(job, 1, 8); }), "cannot post"));
  EXPECT_TRUE(eventually([&] { return !job[0].failure().empty(); }));
  EXPECT_TRUE(eventually([&] { return job[2].local().membership().any_failed(); }));
  job[2].context().get(job[2].heap(0, 8).data(), in_heap(0), 8, 1, Mode::blocking);
  EXPECT_EQ(job[2].local().membership().failed_pes(), std::vector{0});
  EXPECT_EQ(job[1].failure(), "");
}

TEST_F(Devices, ALargeTransferUsesBothRails) {
  for (const Variant& policy :
       {with::pinned(), with::staged() + with::pull(), with::staged() + with::push()}) {
    verbs_double::install(on::two_rails());
    Job job(2, (with::verbs() + with::rails(2) + policy).configure);
    put_and_check(job, 1, 2 * MiB);
    EXPECT_GT(verbs_double::bytes_carried("double0"), MiB / 2) << policy;
    EXPECT_GT(verbs_double::bytes_carried("double1"), MiB / 2) << policy;
    job.finish();
  }
}

}  // namespace
}  // namespace transom::test
