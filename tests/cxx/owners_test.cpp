// Symmetric vectors, and the owners of teams, contexts, requests and queues.
#include <shmemx.hpp>
#include <thread>

#include "api/spmd.h"

namespace transom::test {
namespace {

// PE 0 is slow to make these, so another PE's put would come first if nothing held it back.
struct Slow {
  Slow() { delay(); }
  Slow(const Slow& other) : value(other.value) { delay(); }
  Slow& operator=(const Slow&) = default;
  void delay() {
    if (me() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    value = 0;
  }
  int value = 0;
};

bool keeps_an_early_put(shmemx::vector<Slow>& all) {
  shmem_p(&all.back().value, 7, next_pe());
  shmem_barrier_all();
  return all.back().value == 7;
}

TEST(CxxVectors, APutMayFollowWhateverAllocates) {
  const Slow one;
  shmemx::vector<Slow> sized(2);
  EXPECT_TRUE(keeps_an_early_put(sized));
  shmemx::vector<Slow> filled(2, one);
  EXPECT_TRUE(keeps_an_early_put(filled));
  shmemx::vector<Slow> copy(filled);
  EXPECT_TRUE(keeps_an_early_put(copy));
  shmemx::vector<Slow> resized, assigned, overwritten;
  resized.resize(2);
  EXPECT_TRUE(keeps_an_early_put(resized));
  assigned.assign(2, one);
  EXPECT_TRUE(keeps_an_early_put(assigned));
  overwritten = copy;
  EXPECT_TRUE(keeps_an_early_put(overwritten));
  sized.resize(3);
  EXPECT_TRUE(keeps_an_early_put(sized));
}

TEST(CxxVectors, OnlyGrowthIsCollective) {
  shmemx::vector<int> all;
  for (int i = 0; i < 100; ++i) all.push_back(me() + i);
  shmem_barrier_all();
  EXPECT_EQ(shmem_g(&all[99], next_pe()), next_pe() + 99);
  shmem_barrier_all();
  if (me() != 0) return;
  all.clear();
  all.resize(50);
  EXPECT_EQ(all[49], 0);
  shmemx::vector<int> moved(std::move(all));
  all = std::move(moved);
}

TEST(CxxVectors, AnOverAlignedType) {
  struct alignas(4096) Page {
    char first;
  };
  const std::vector<char, shmemx::allocator<char>> before(1);
  const shmemx::vector<Page> pages(2);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(pages.data()) % 4096, 0U);
}

TEST(CxxVectors, TooMuchThrowsOnEveryPe) {
  EXPECT_THROW((void)shmemx::allocator<long>().allocate(SIZE_MAX / 8 + 2),
               std::bad_array_new_length);
  EXPECT_THROW(shmemx::vector<char>(size_t{1} << 60), std::bad_alloc);
}

TEST(CxxVectors, AnExceptionOnEveryPeLeaksNoBlock) {
  const void* first = nullptr;
  try {
    const shmemx::vector<char> block(1000);
    first = block.data();
    throw 1;
  } catch (int) {
  }
  EXPECT_EQ(shmemx::vector<char>(1000).data(), first);
}

// A PE has room for fewer than this many of each.
TEST(CxxOwners, ReleaseWhatTheyHold) {
  for (int i = 0; i < 5000; ++i) {
    shmemx::context ctx(SHMEM_TEAM_WORLD);
    if (i % 2 == 0) ctx = shmemx::context(SHMEM_TEAM_WORLD);
  }
  const auto alone = shmemx::team::split_2d(SHMEM_TEAM_WORLD, 1).first;
  for (int i = 0; i < 1100; ++i) {
    const shmemx::queue<int> queue(shmemx::team::split_strided(alone, 0, 1, 1), [](int) {});
  }
}

TEST(CxxOwners, WhatCannotBeMadeThrows) {
  EXPECT_THROW((void)shmemx::team::split_strided(SHMEM_TEAM_WORLD, 0, 1, pes() + 1),
               std::runtime_error);
  EXPECT_THROW((void)shmemx::team::split_2d(SHMEM_TEAM_WORLD, 0), std::runtime_error);
  using Huge = std::array<char, 2 << 20>;
  EXPECT_THROW(shmemx::queue<Huge>(SHMEM_TEAM_WORLD, [](const Huge&) {}), std::runtime_error);
  std::vector<shmemx::context> all;
  EXPECT_THROW(while (all.size() < 5000) all.emplace_back(SHMEM_TEAM_WORLD), std::runtime_error);
}

TEST(CxxOwners, AreEmptyOutsideTheTeamAndAfterAMove) {
  auto first = shmemx::team::split_strided(SHMEM_TEAM_WORLD, 0, 1, 1);
  shmemx::context ctx(first);
  shmemx::queue<int> queue(first, [](int) {});
  EXPECT_EQ(first.n_pes(), me() == 0 ? 1 : -1);
  EXPECT_EQ(bool(ctx), me() == 0);
  EXPECT_EQ(bool(queue), me() == 0);
  const std::tuple moved(std::move(first), std::move(ctx), std::move(queue));
  EXPECT_FALSE(first || ctx || queue);  // NOLINT(bugprone-use-after-move)
  EXPECT_EQ(std::get<0>(moved).my_pe(), me() == 0 ? 0 : -1);
}

TEST(CxxOwners, AContextKeepsItsTeamAndCompletesItsPuts) {
  shmemx::vector<int> from(1, -1);
  {
    auto [row, column] = shmemx::team::split_2d(SHMEM_TEAM_WORLD, pes());
    const shmemx::context ctx(row, SHMEM_CTX_PRIVATE);
    row = {};
    shmem_p(ctx, from.data(), me(), next_pe());
  }
  shmem_sync_all();
  EXPECT_EQ(from[0], previous_pe());
}

TEST(CxxOwners, APendingRequestIsAwaited) {
  shmemx::vector<int> sums(4, 1);
  const auto start = [&](int index, shmemx::request& request) {
    if (me() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    shmemx_sum_reduce_nb(SHMEM_TEAM_WORLD, &sums[index], &sums[index], 1, request.out());
  };
  {
    shmemx::request request;
    start(0, request);
    request = {};
    EXPECT_EQ(sums[0], pes());
    start(1, request);
    start(2, request);
    shmemx::request moved(std::move(request));
    while (!moved.test()) continue;
    EXPECT_EQ(moved.wait(), 0);
    EXPECT_EQ(sums[2], pes());
    start(3, moved);
  }
  EXPECT_EQ(sums[3], pes());
}

TEST(CxxQueues, EachFormOfHandler) {
  long plain = 0, from = 0, bulk = 0;
  {
    const shmemx::queue<long> one(
        SHMEM_TEAM_WORLD,
        [&, own = std::make_unique<long>(0)](long item) mutable { plain = *own += item; });
    const shmemx::queue<long> two(SHMEM_TEAM_WORLD, [&](auto item, int pe) { from += item * pe; });
    const shmemx::queue<long> three(SHMEM_TEAM_WORLD, [&](std::span<const long> items, int) {
      for (const long item : items) bulk += item;
    });
    for (long i = 1; i <= 100; ++i) {
      for (const auto* queue : {&one, &two, &three}) queue->push(i, next_pe());
    }
  }
  EXPECT_EQ(plain, 5050);
  EXPECT_EQ(from, 5050 * previous_pe());
  EXPECT_EQ(bulk, 5050);
}

TEST(CxxQueues, AHandlerPushesDuringTheLastDrain) {
  int hops = 0;
  shmemx::queue<int> queue;
  queue = {SHMEM_TEAM_WORLD, [&](int left) {
             ++hops;
             if (left > 1) queue.push(left - 1, next_pe());
           }};
  queue.push(10, next_pe());
  queue = {};
  EXPECT_EQ(hops, 10);
}

TEST(CxxQueues, AnOverAlignedItem) {
  struct alignas(512) Wide {
    int pe;
  };
  std::vector<uintptr_t> addresses;
  const shmemx::queue<Wide> queue(SHMEM_TEAM_WORLD, [&](const Wide& item, int pe) {
    if (item.pe == pe) addresses.push_back(reinterpret_cast<uintptr_t>(&item));
  });
  for (int i = 0; i < 3; ++i) queue.push({me()}, next_pe());
  queue.drain();
  EXPECT_EQ(addresses.size(), 3U);
  for (const uintptr_t address : addresses) EXPECT_EQ(address % 512, 0U);
}

}  // namespace
}  // namespace transom::test
