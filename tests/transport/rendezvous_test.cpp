// Transfers to memory that the NIC cannot reach.
#include "transport/checks.h"
#include "transport/pause.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

using Rendezvous = VariantTest;

constexpr size_t bulk = 500 * KiB;

TEST_P(Rendezvous, StartsAtItsThreshold) {
  Job job = start(2);
  Context& context = job[0].context();
  const auto handshakes = [&](size_t size) {
    const uint64_t before = job[0].count(Counter::rendezvous);
    context.put(in_heap(0), job[0].heap(0, size).data(), size, 1, Mode::blocking);
    context.get(job[0].heap(0, size).data(), in_heap(0), size, 1, Mode::blocking);
    context.quiet();
    return job[0].count(Counter::rendezvous) - before;
  };
  EXPECT_EQ(handshakes(job[0].settings().rendezvous_threshold - 1), 0U);
  EXPECT_EQ(job.total(Counter::leases_granted), 0U);
  EXPECT_EQ(handshakes(job[0].settings().rendezvous_threshold + 1), 2U);
  job.finish();
}

TEST_P(Rendezvous, APausedOriginKeepsNoOtherPeFromItsTarget) {
  Job job = start(3, with::push());
  const Settings& settings = job[0].settings();
  const std::vector<std::byte> data = pattern(bulk, 1);
  std::vector<std::byte> back(bulk);
  job[2].context().get(back.data(), in_heap(0), bulk, 1, Mode::blocking);
  const uint64_t staged = job[2].count(Counter::staged_bytes);
  const uint64_t lent = job[1].count(Counter::leases_granted);
  std::optional<Pause> origin;
  {
    // PE 2 offers a fragment for each slot, and is paused before it hears where to write them.
    const Pause target(job, 1);
    job[2].context().put(in_heap(0), data.data(), bulk, 1, Mode::nonblocking);
    const size_t least = std::min(settings.staging_size, 16 * KiB) * settings.staging_depth;
    EXPECT_TRUE(eventually([&] { return job[2].count(Counter::staged_bytes) >= staged + least; }));
    origin.emplace(job, 2);
  }
  EXPECT_TRUE(eventually(
      [&] { return job[1].count(Counter::leases_granted) == lent + settings.staging_depth; }));
  const std::span part = std::span(data).first(2 * settings.staging_size + 7);
  job[0].context().put(in_heap(bulk), part.data(), part.size(), 1, Mode::blocking);
  job[0].context().quiet();
  job[0].context().get(back.data(), in_heap(bulk), part.size(), 1, Mode::blocking);
  EXPECT_TRUE(same(std::span(back).first(part.size()), part));
  origin.reset();
  job[2].context().quiet();
  EXPECT_TRUE(same(job[1].heap(0, bulk), data));
  job.finish();
}

TEST_P(Rendezvous, MovesFewerBytesThanThereAreRails) {
  Job job = start(2, {"", [](Settings& settings, int) { settings.rendezvous_threshold = 0; }});
  for (size_t size = 0; size <= 5; ++size) {
    std::vector<std::byte> buffer = pattern(size, size);
    job[0].context().put(in_heap(1), buffer.data(), size, 1, Mode::blocking);
    job[0].context().quiet();
    EXPECT_TRUE(holds(job[1].heap(1, size), size));
    EXPECT_EQ(job[1].heap(1 + size, 1)[0], std::byte{0});
    fill(buffer, 9);
    job[0].context().get(buffer.data(), in_heap(1), size, 1, Mode::blocking);
    EXPECT_TRUE(holds(buffer, size));
  }
  EXPECT_GT(job[0].count(Counter::rendezvous), 0U);
  job.finish();
}

TEST_P(Rendezvous, HugeTransfersCrossInATinyPool) {
  constexpr size_t huge = MiB;
  Job job = start(2, with::tiny_pool());
  job.on_all([&](Pe& pe) {
    const int peer = 1 - pe.number();
    const auto seed = static_cast<uint64_t>(pe.number());
    fill(pe.heap(0, huge), seed);
    std::vector<std::byte> fetched(huge);
    job.barrier();
    pe.context().put(in_heap(huge), pe.heap(0, huge).data(), huge, peer, Mode::nonblocking);
    pe.context().get(fetched.data(), in_heap(0), huge, peer, Mode::nonblocking);
    pe.context().quiet();
    EXPECT_TRUE(holds(job[peer].heap(huge, huge), seed));
    EXPECT_TRUE(holds(fetched, 1 - seed));
  });
  job.finish();
}

TEST_P(Rendezvous, ARefusalComesBackAsAStatusAndHarmsNothing) {
  Job job = start(2);
  Context& context = job[0].context();
  std::vector<std::byte> buffer = pattern(bulk, 1);
  // PE 1 describes its new piece to peers, and never makes it part of its heap.
  job[1].local().prepare_growth(SegmentId::heap, {2 * MiB, 4 * MiB});
  for (const size_t size : {size_t{8}, bulk}) {
    for (const size_t offset : {2 * MiB - size / 2, 3 * MiB, 5 * MiB}) {
      const auto put = [&] {
        context.put(in_heap(offset), buffer.data(), size, 1, Mode::blocking);
        context.quiet();
      };
      const auto get = [&] {
        context.get(buffer.data(), in_heap(offset), size, 1, Mode::blocking);
      };
      EXPECT_TRUE(mentions(error_of(put), "PE 1"));
      EXPECT_TRUE(mentions(error_of(get), "not symmetric"));
      job.expect_no_leases();
    }
  }
  job[1].local().release(SegmentId::heap, {2 * MiB, 4 * MiB});
  EXPECT_GT(job[0].count(Counter::rendezvous), 0U);
  fill(buffer, 2);
  context.put(in_heap(0), buffer.data(), bulk, 1, Mode::blocking);
  context.quiet();
  EXPECT_TRUE(holds(job[1].heap(0, bulk), 2));
  job.finish();
}

TEST_P(Rendezvous, OutlivesTheReleaseOfItsBuffer) {
  Job job = start(2);
  const Mapping source = map_pattern(bulk, 1);
  const Mapping landing = map_pattern(bulk, 0);
  fill(job[1].heap(MiB, bulk), 2);
  for (const Mapping* buffer : {&source, &landing})
    job[0].local().register_buffer(buffer->range(), false);
  job[0].context().put(in_heap(0), source.data(), bulk, 1, Mode::nonblocking);
  job[0].context().get(landing.data(), in_heap(MiB), bulk, 1, Mode::nonblocking);
  for (const Mapping* buffer : {&source, &landing}) job[0].local().release_buffer(buffer->data());
  job[0].context().quiet();
  EXPECT_TRUE(holds(job[1].heap(0, bulk), 1));
  EXPECT_TRUE(holds(landing.range(), 2));
  job.finish();
}

INSTANTIATE_TEST_SUITE_P(On, Rendezvous, testing::ValuesIn(platform::rendezvous_variants()),
                         name_of);

}  // namespace
}  // namespace transom::test
