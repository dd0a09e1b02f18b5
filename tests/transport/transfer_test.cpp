// The right bytes arrive, and only they, by the route that was asked for.
#include <set>

#include "transport/contract.h"
#include "transport/platform.h"

namespace transom::test {
namespace {

constexpr size_t margin = 64;

std::set<size_t> boundary_sizes(const Settings& settings) {
  std::set<size_t> edges{28,
                         60,
                         220,
                         settings.zero_copy_threshold,
                         settings.rendezvous_threshold,
                         settings.staging_size,
                         2 * settings.staging_size,
                         settings.staging_size * settings.staging_depth};
  // Buffers whose sizes are not settings.
  for (size_t power = 1; power <= 64 * KiB; power *= 2) edges.insert(power);
  std::set<size_t> sizes;
  for (const size_t edge : edges) sizes.insert({edge - 1, edge, edge + 1});
  return sizes;
}

// Puts `size` bytes from the middle of `local` and gets them back, with a margin on every side.
void round_trip(Job& job, std::span<std::byte> local, size_t size, Mode mode) {
  Context& context = job[0].context();
  const size_t offset = margin + size % 5;
  const std::span<std::byte> remote = job[1].heap(0, size + 3 * margin);
  local = local.first(remote.size());

  std::vector<std::byte> wanted = pattern(remote.size(), 1);
  fill(remote, 1);
  fill(std::span(wanted).subspan(offset, size), size + 2);
  fill(local.subspan(margin, size), size + 2);
  context.put(in_heap(offset), &local[margin], size, 1, mode);
  if (mode == Mode::nonblocking) context.finish();
  fill(local, 1);
  context.quiet();
  ASSERT_TRUE(same(remote, wanted)) << "put of " << size;

  context.get(&local[offset], in_heap(offset), size, 1, mode);
  if (mode == Mode::nonblocking) context.quiet();
  ASSERT_TRUE(same(local, wanted)) << "get of " << size;
}

TEST_P(Contract, MovesEveryBoundarySize) {
  Job job = start(2);
  const std::set<size_t> sizes = boundary_sizes(job[0].settings());
  std::vector<std::byte> unregistered(*sizes.rbegin() + 3 * margin);
  for (const size_t size : sizes) {
    const Mode one = size % 2 == 0 ? Mode::blocking : Mode::nonblocking;
    const Mode other = size % 2 == 0 ? Mode::nonblocking : Mode::blocking;
    ASSERT_NO_FATAL_FAILURE(round_trip(job, unregistered, size, one)) << "private";
    ASSERT_NO_FATAL_FAILURE(round_trip(job, job[0].heap(0, unregistered.size()), size, other))
        << "heap";
  }
  job.finish();
}

TEST_P(Contract, TakesAnyLocalBuffer) {
  Job job = start(2);
  Context& context = job[0].context();
  const Mapping read_only = map_pattern(large(), 5, PROT_READ);
  const Mapping mixed = map_pattern(2 * large() + 3 * margin, 6);
  // Small transfers lie inside the registered part, and large ones run out of it.
  job[0].local().register_buffer(mixed.range().first(large() / 2), false);
  for (const size_t size : typical_sizes()) {
    context.put(in_heap(0), read_only.data(), size, 1, Mode::blocking);
    context.quiet(1);
    ASSERT_TRUE(holds(job[1].heap(0, size), 5));
    ASSERT_NO_FATAL_FAILURE(round_trip(job, mixed.range(), size, Mode::blocking));
  }
  context.put(in_heap(0), nullptr, 0, 1, Mode::blocking);
  context.get(nullptr, in_heap(0), 0, 1, Mode::blocking);
  job[0].local().release_buffer(mixed.data());
  job.finish();
}

TEST_P(Contract, NeverSendsThePagesOfAnEarlierMapping) {
  Job job = start(2);
  Context& context = job[0].context();
  const Mapping place = map_pattern(large(), 0);
  for (uint64_t round = 1; round <= 4; ++round) {
    ASSERT_EQ(mmap(place.data(), place.size(), PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0),
              place.data());
    fill(place.range(), round);
    if (round == 3) job[0].local().register_buffer(place.range(), false);
    context.put(in_heap(0), place.data(), large(), 1, Mode::blocking);
    context.quiet();
    ASSERT_TRUE(holds(job[1].heap(0, large()), round));
    fill(job[1].heap(0, large()), round + 10);
    context.get(place.data(), in_heap(0), large(), 1, Mode::blocking);
    ASSERT_TRUE(holds(place.range(), round + 10));
    if (round == 3) job[0].local().release_buffer(place.data());
  }
  job.finish();
}

TEST_P(Contract, StartsWithALargeTransferOnTheChosenRoute) {
  Job job = start(3);
  std::vector<std::byte> buffer = pattern(large(), 1);
  job[0].context().put(in_heap(0), buffer.data(), large(), 1, Mode::blocking);
  job[0].context().quiet();
  EXPECT_TRUE(holds(job[1].heap(0, large()), 1));
  fill(buffer, 2);
  job[2].context().get(buffer.data(), in_heap(0), large(), 1, Mode::blocking);
  EXPECT_TRUE(holds(buffer, 1));

  const Settings& target = job[1].settings();
  const bool verbs = target.transports.verbs;
  const bool staged = verbs && target.registration == RegistrationPolicy::staged;
  const bool lends = staged && target.rendezvous != RendezvousScheme::copy;
  const auto carried = [&](Counter counter) {
    return eventually([&] { return job.total(counter) >= 2 * large(); });
  };
  EXPECT_TRUE(verbs ? carried(Counter::verbs_bytes) : job.total(Counter::verbs_bytes) == 0);
  EXPECT_TRUE(target.transports.tcp ? carried(Counter::tcp_bytes)
                                    : job.total(Counter::tcp_bytes) == 0);
  EXPECT_EQ(job.total(Counter::leases_granted) > 0, lends);
  if (lends || !staged) {
    EXPECT_EQ(job[0].count(Counter::rendezvous) > 0, lends);
    EXPECT_EQ(job[2].count(Counter::rendezvous) > 0, lends);
  }
  job.finish();
}

TEST_P(Contract, CrossesThePiecesOfAGrownHeap) {
  Job job = start(2);
  std::vector<std::byte> buffer(large());
  for (uint64_t round = 1; round <= 2; ++round) {
    const size_t seam = job[0].local().memory()[SegmentId::heap].size();
    job.grow(seam + 2 * MiB);
    for (const size_t size : typical_sizes()) {
      const size_t offset = seam - size / 3;
      fill(job[0].heap(seam - size / 2, size), size);
      job[0].context().put(in_heap(offset), job[0].heap(seam - size / 2, size).data(), size, 1,
                           Mode::blocking);
      job[0].context().quiet();
      ASSERT_TRUE(holds(job[1].heap(offset, size), size));
      job[0].context().get(buffer.data(), in_heap(offset), size, 1, Mode::blocking);
      ASSERT_TRUE(holds(std::span(buffer).first(size), size));
    }
  }
  job.finish();
}

INSTANTIATE_TEST_SUITE_P(On, Contract, testing::ValuesIn(platform::contract_variants()), name_of);

}  // namespace
}  // namespace transom::test
