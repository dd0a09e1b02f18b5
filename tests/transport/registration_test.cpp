// The registration policies, the user's own buffers, and what the direct route costs.
#include <sstream>

#include "transport/checks.h"
#include "transport/child.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

using Registration = CleanTest;
using testing::internal::CaptureStderr;
using testing::internal::GetCapturedStderr;

constexpr size_t transfer = 300 * KiB;

Job start(const Variant& variant) { return {2, (with::verbs() + variant).configure}; }

Grant grant_of_heap(Pe& pe, size_t offset = 0) {
  return pe.local().grant_at(pe.heap(offset, 1).data());
}

// There and back, from PE 0.
void move_through(Job& job, std::span<std::byte> buffer, size_t offset) {
  fill(buffer, offset + 1);
  job[0].context().put(in_heap(offset), buffer.data(), buffer.size(), 1, Mode::blocking);
  job[0].context().quiet();
  EXPECT_TRUE(holds(job[1].heap(offset, buffer.size()), offset + 1));
  fill(buffer, 0);
  job[0].context().get(buffer.data(), in_heap(offset), buffer.size(), 1, Mode::blocking);
  EXPECT_TRUE(holds(buffer, offset + 1));
}

// The lines that `step` prints on stderr.
std::vector<std::string> notices_of(const std::function<void()>& step) {
  CaptureStderr();
  const std::string error = error_of(step);
  std::istringstream text(GetCapturedStderr());
  EXPECT_EQ(error, "");
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

Variant heap_of(size_t size) {
  return {"heap", [size](Settings& settings, int /*pe*/) { settings.symmetric_size = size; }};
}

TEST_F(Registration, EachPeGetsThePolicyThatItAskedFor) {
  const auto notices = notices_of([] {
    Job job = start(with::pinned() + with::odd_pes_staged());
    EXPECT_EQ(grant_of_heap(job[0]), Grant::pinned);
    EXPECT_EQ(grant_of_heap(job[1]), Grant::staged);
    EXPECT_EQ(job[0].local().grant_at(&job), Grant::unregistered);
    // The direct route wins wherever it exists.
    job[1].context().put(in_heap(0), job[1].heap(0, transfer).data(), transfer, 0, Mode::blocking);
    job[1].context().quiet();
    EXPECT_EQ(job.total(Counter::rendezvous), 0U);
    job.finish();
  });
  EXPECT_EQ(notices, std::vector<std::string>{});
}

TEST_F(Registration, OnDemandIsGrantedOrElsePinnedWithANotice) {
  Grant wanted = platform::paging() == platform::Paging::absent ? Grant::pinned : Grant::on_demand;
  const auto notices = notices_of([&] {
    Job job = start(with::on_demand());
    job.grow(4 * MiB);
    if (platform::paging() == platform::Paging::doubtful) wanted = grant_of_heap(job[0]);
    EXPECT_EQ(grant_of_heap(job[1]), wanted);
    EXPECT_EQ(grant_of_heap(job[1], 3 * MiB), wanted);
    const Mapping buffer = map_pattern(transfer, 0);
    EXPECT_EQ(job[0].local().register_buffer(buffer.range(), true), wanted);
    move_through(job, buffer.range(), 2 * MiB - 1000);
    job.finish();
  });
  ASSERT_EQ(notices.size(), wanted == Grant::pinned ? 1U : 0U) << testing::PrintToString(notices);
  for (const std::string& notice : notices) EXPECT_TRUE(mentions(notice, "demand"));
}

// The last write before the release is still to be flushed, and the next one meets other keys.
TEST_F(Registration, APieceThatIsReleasedAndCommittedAgainHasNewKeys) {
  Job job = start({});
  const Mapping buffer = map_pattern(transfer, 0);
  const std::unique_ptr<Context> idle = job[0].local().open_context(false);
  for (const Interval piece :
       {Interval{2 * MiB, 4 * MiB}, {2 * MiB, 6 * MiB}, {2 * MiB, 4 * MiB}}) {
    job.commit(piece);
    EXPECT_EQ(grant_of_heap(job[1], piece.end - 1), Grant::pinned);
    EXPECT_EQ(job[1].word(piece.begin), 0U);
    move_through(job, buffer.range(), piece.end - transfer);
    idle->put(in_heap(piece.begin), &piece.end, 8, 1, Mode::blocking);
    EXPECT_TRUE(eventually([&] { return job[1].word(piece.begin) == piece.end; }));
    job.release(piece);
    EXPECT_NE(grant_of_heap(job[1], piece.begin), Grant::pinned);
    idle->quiet();
  }
  EXPECT_EQ(job.total(Counter::rendezvous), 0U);
  job[0].context().quiet();
  job.on_all([](Pe& pe) { pe.local().leave(); });
  EXPECT_EQ(job[0].failure() + job[1].failure(), "");
}

TEST_F(Registration, AUsersBufferIsKnownUntilItIsReleased) {
  Job job = start({});
  LocalPe& local = job[0].local();
  const Mapping buffer = map_pattern(transfer, 0);
  const std::span<std::byte> part = buffer.range().subspan(100, 1000);
  EXPECT_EQ(local.register_buffer(part, false), Grant::pinned);
  EXPECT_EQ(local.grant_at(&part.front()), Grant::pinned);
  EXPECT_EQ(local.grant_at(&part.back()), Grant::pinned);
  EXPECT_EQ(local.grant_at(buffer.data() + 99), Grant::unregistered);
  EXPECT_EQ(local.grant_at(buffer.data() + 1100), Grant::unregistered);
  EXPECT_TRUE(mentions(error_of([&] { local.register_buffer(buffer.range(), false); }), "overlap"));
  EXPECT_NE(error_of([&] { local.release_buffer(&part[1]); }), "");
  EXPECT_NE(error_of([&] { local.release_buffer(job[0].heap(0, 1).data()); }), "");
  local.release_buffer(part.data());
  EXPECT_EQ(local.grant_at(part.data()), Grant::unregistered);
  EXPECT_NE(error_of([&] { local.release_buffer(part.data()); }), "");

  const Mapping constants = map_pattern(transfer, 3, PROT_READ);
  EXPECT_EQ(local.register_buffer(constants.range(), false), Grant::pinned);
  job[0].context().put(in_heap(0), constants.data(), transfer, 1, Mode::nonblocking);
  local.release_buffer(constants.data());
  job[0].context().quiet();
  EXPECT_TRUE(holds(job[1].heap(0, transfer), 3));
  job.finish();
}

TEST_F(Registration, KnownBuffersAreNeitherCopiedNorRegisteredAgain) {
  Job job = start({});
  const Mapping buffer = map_pattern(transfer, 0);
  job[0].local().register_buffer(buffer.range(), false);
  move_through(job, buffer.range(), 0);
  const uint64_t registrations = job.total(Counter::registrations);
  const uint64_t bounced = job.total(Counter::bounce_bytes);
  move_through(job, buffer.range(), 1);
  move_through(job, job[0].heap(0, transfer), 2);
  EXPECT_EQ(job.total(Counter::registrations), registrations);
  EXPECT_EQ(job.total(Counter::bounce_bytes), bounced);
  EXPECT_EQ(job.total(Counter::staged_bytes), 0U);
  job.finish();
}

TEST_F(Registration, ARendezvousRegistersNothingButItsFallbackLeases) {
  for (const Variant& leases : platform::lease_variants()) {
    if (!leases.configure) continue;
    for (const Variant& policy : {with::staged(), with::odd_pes_staged()}) {
      for (const Variant& scheme : {with::pull(), with::push()}) {
        SCOPED_TRACE(policy + scheme + leases);
        Job job = start(policy + scheme + leases);
        const bool windows = job[0].settings().leases == LeaseKind::window;
        const auto surplus = [&] {
          move_through(job, job[0].heap(0, transfer), 0);
          job.expect_no_leases();
          return job.total(Counter::registrations) -
                 (windows ? 0 : job.total(Counter::leases_granted));
        };
        const uint64_t warm = surplus();
        EXPECT_EQ(surplus(), warm);
        job.finish();
      }
    }
  }
}

TEST_F(Registration, APutThatIsTooLargeForABatchIsOneWorkRequestAndFewAreSignalled) {
  Job job = start({});
  move_through(job, job[0].heap(0, 8), 0);
  constexpr uint64_t puts = 1024;
  const uint64_t requests = job[0].count(Counter::work_requests);
  const uint64_t completions = job[0].count(Counter::completions);
  for (uint64_t i = 0; i < puts; ++i)
    job[0].context().put(in_heap(8 * i), job[0].heap(0, 300).data(), 300, 1, Mode::nonblocking);
  job[0].context().quiet();
  // The quiet has one of its own.
  EXPECT_EQ(job[0].count(Counter::work_requests) - requests, puts + 1);
  EXPECT_LE(job[0].count(Counter::completions) - completions, puts / 32 + 1);
  job.finish();
}

TEST_F(Registration, PinnedFailsWithTheLimitTheNeedAndTheCure) {
  Child user([] {
    platform::limit_locked_memory(8 * MiB);
    std::string error = error_of([] { start(with::pinned() + heap_of(64 * MiB)); });
    for (const char* words : {"limit is 8 MiB", "64 MiB", "ulimit -l"})
      EXPECT_TRUE(mentions(error, words));

    Job job = start(with::pinned() + heap_of(0));
    error = error_of([&] { job.grow(64 * MiB); });
    for (const char* words : {"limit is 8 MiB", "ulimit -l"}) EXPECT_TRUE(mentions(error, words));
    job.grow(2 * MiB);
    move_through(job, job[0].heap(0, transfer), 0);
    job.finish();
  });
  EXPECT_TRUE(user.passed());
}

// Harder than in a real job, where each of the two PEs has 8 MiB to itself.
TEST_F(Registration, AnOrdinaryUserHasAHeapOfOneGibibyte) {
  Child user([] {
    platform::limit_locked_memory(10 * MiB);
    const auto notices = notices_of([] {
      Job job = start(with::default_sizes() + heap_of(0));
      job.grow(64 * MiB);
      job.grow(GiB);
      EXPECT_EQ(grant_of_heap(job[1], GiB - 1), Grant::staged);
      // Too large to be pinned even for one transfer.
      const Mapping buffer = map_pattern(9 * MiB, 0);
      move_through(job, buffer.range(), GiB - buffer.size());
      move_through(job, job[0].heap(GiB / 2, transfer), 64 * MiB - 1000);
      job.finish();
    });
    ASSERT_EQ(notices.size(), 1U) << testing::PrintToString(notices);
    EXPECT_TRUE(mentions(notices[0], "ulimit -l"));
    platform::expect_clean();
  });
  EXPECT_TRUE(user.passed());
}

TEST_F(Registration, OnePieceIsStagedWhileAnotherIsPinned) {
  Child user([] {
    platform::limit_locked_memory(16 * MiB);
    const auto notices = notices_of([] {
      Job job = start({});
      job.grow(32 * MiB);
      EXPECT_EQ(grant_of_heap(job[1], 2 * MiB - 1), Grant::pinned);
      EXPECT_EQ(grant_of_heap(job[1], 2 * MiB), Grant::staged);
      const Mapping buffer = map_pattern(transfer, 0);
      move_through(job, buffer.range(), 0);
      EXPECT_EQ(job.total(Counter::rendezvous), 0U);
      move_through(job, buffer.range(), 2 * MiB - transfer / 2);
      EXPECT_GT(job.total(Counter::rendezvous), 0U);

      // The payload is staged and its signal is not.
      fill(buffer.range(), 5);
      job[0].context().put_signal(in_heap(8 * MiB), buffer.data(), transfer,
                                  {in_heap(MiB), 1, SignalOp::set}, 1, Mode::nonblocking);
      EXPECT_TRUE(eventually([&] { return job[1].word(MiB) == 1; }));
      EXPECT_TRUE(holds(job[1].heap(8 * MiB, transfer), 5));
      job.finish();
    });
    EXPECT_EQ(notices.size(), 1U) << testing::PrintToString(notices);
    platform::expect_clean();
  });
  EXPECT_TRUE(user.passed());
}

TEST_F(Registration, ContextsThatCannotPinTheirQueuesSendMessages) {
  Child user([] {
    platform::limit_locked_memory(17 * MiB);
    const auto notices = notices_of([] {
      Job job(3, with::verbs().configure);
      std::vector<std::unique_ptr<Context>> contexts;
      // Each worker pins 64 KiB or more.
      for (uint64_t round = 1; round <= 128; ++round) {
        Context& context = *contexts.emplace_back(job[0].local().open_context(false));
        for (const int pe : {1, 2}) {
          context.put(in_heap(0), &round, sizeof round, pe, Mode::blocking);
          context.quiet();
          ASSERT_EQ(job[pe].word(0), round);
        }
      }
      const Mapping buffer = map_pattern(transfer, 4);
      contexts.back()->put(in_heap(0), buffer.data(), transfer, 2, Mode::blocking);
      contexts.back()->quiet();
      EXPECT_TRUE(holds(job[2].heap(0, transfer), 4));
      EXPECT_EQ(grant_of_heap(job[2]), Grant::pinned);
      EXPECT_EQ(job[0].count(Counter::rendezvous), 1U);
      contexts.clear();
      job.finish();
    });
    ASSERT_EQ(notices.size(), 1U) << testing::PrintToString(notices);
    for (const char* words : {"sends messages", "ulimit -l"})
      EXPECT_TRUE(mentions(notices[0], words));
    platform::expect_clean();
  });
  EXPECT_TRUE(user.passed());
}

}  // namespace
}  // namespace transom::test
