#include <gtest/gtest.h>
#include <shmemx.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "api/collective_model.h"

namespace transom::test {
namespace {

class Nonblocking : public testing::Test {
 protected:
  static constexpr size_t room = 512 * KiB;
  static constexpr std::array<size_t, 3> lengths{1, 1100, 17'001};

  Buffers buffers(size_t index) const {
    return {heap_.get().dest + index * room, heap_.get().source + index * room, room};
  }

  const int me_ = shmem_my_pe();
  const int pes_ = shmem_n_pes();
  const HeapBuffers heap_{4 * room};
  const SplitTeam reversed_team_{SHMEM_TEAM_WORLD, pes_ - 1, -1, pes_};
  const Party world_ = Party::of(SHMEM_TEAM_WORLD, "the world");
  const Party reversed_ = Party::of(reversed_team_.get(), "the world in reverse");
};

TEST_F(Nonblocking, EveryFunctionMatchesTheModel) {
  uint64_t seed = 0;
  for (const Collective& function : collectives()) {
    if (function.takes_set) continue;
    const Verdict some = start_against_model(function, world_, buffers(0), {3, ++seed});
    const Verdict none = start_against_model(function, world_, buffers(1), {0});
    EXPECT_TRUE(some());
    EXPECT_TRUE(none());
  }
}

// Each PE waits in an order of its own.
TEST_F(Nonblocking, SeveralAreUnderWayAmongBlockingOnesAndEndInAnyOrder) {
  const std::vector functions = one_of_each_kind(world_);
  for (uint64_t turn = 0; turn < (is_slow() ? 6U : 40U); ++turn) {
    std::vector<Verdict> open;
    for (uint64_t index = 0; index < 4; ++index) {
      const uint64_t seed = 4 * turn + index;
      const Collective& function = *functions[seed % functions.size()];
      const Party& party = mix(1, seed) % 3 == 0 ? reversed_ : world_;
      const Case test{count_for(function, party, lengths[mix(2, seed) % 3]), mix(3, seed) % 1000,
                      mix(4, seed) % 4 == 0};
      if (mix(5, seed) % 4 == 0) {
        EXPECT_TRUE(matches_model(function, party, buffers(index), test));
      } else {
        open.push_back(start_against_model(function, party, buffers(index), test));
      }
    }
    for (uint64_t left = open.size(); left > 0; --left) {
      std::swap(open[mix(me_, turn + left) % left], open[left - 1]);
      EXPECT_TRUE(open[left - 1]());
    }
  }
}

TEST_F(Nonblocking, TeamsMayBeStartedInDifferentOrders) {
  const Collective& sum = collective("shmem_long_sum_reduce");
  const Collective& broadcast = collective("shmem_long_broadcast");
  std::vector<Verdict> open;
  for (int turn = 0; turn < 2; ++turn) {
    open.push_back((me_ + turn) % 2 == 0
                       ? start_against_model(sum, world_, buffers(0), {5000, 1})
                       : start_against_model(broadcast, reversed_, buffers(1), {200, 2}));
  }
  for (const Verdict& each : open) EXPECT_TRUE(each());
}

TEST_F(Nonblocking, FreeingAnArrayWaitsForItsCollective) {
  constexpr size_t count = 100'000;
  auto* freed = static_cast<long*>(shmem_malloc(count * sizeof(long)));
  std::fill_n(freed, count, 1);
  shmemx_req_h request = SHMEMX_REQ_INVALID;
  shmemx_long_sum_reduce_nb(reversed_team_.get(), freed, freed, count, &request);
  shmem_free(freed);
  EXPECT_EQ(shmemx_req_test(&request), 0);
  shmemx_req_wait(&request);
}

// Between its start and its wait a PE only sleeps and looks at its memory, as its peers do.
TEST_F(Nonblocking, TheyCompleteWhileNoPeMakesACall) {
  const size_t count = is_slow() ? 20'000 : 4 * room / sizeof(long);
  auto* source = reinterpret_cast<long*>(heap_.get().source);
  auto* dest = reinterpret_cast<long*>(heap_.get().dest);
  static long last_source = 1;
  static long last = 0;
  for (const size_t length : {size_t{1}, count}) {
    std::fill_n(source, length, me_ + 1);
    last = 0;
    std::array<shmemx_req_h, 3> requests{};
    shmemx_sum_reduce_nb(SHMEM_TEAM_WORLD, dest, source, length, requests.data());
    shmemx_sync_nb(SHMEM_TEAM_WORLD, &requests[1]);
    shmemx_sum_reduce_nb(SHMEM_TEAM_WORLD, &last, &last_source, 1, &requests[2]);
    // TSan would take the look for a race with the library's store.
    const auto peek = []() __attribute__((no_sanitize("thread"))) {
      return *static_cast<volatile long*>(&last);
    };
    while (peek() != pes_) std::this_thread::sleep_for(std::chrono::microseconds(200));
    EXPECT_EQ(shmemx_req_test(requests.data()), 0);
    EXPECT_EQ(std::count(dest, dest + length, pes_ * (pes_ + 1) / 2), length);
    EXPECT_EQ(shmemx_req_test(&requests[1]), 0);
    EXPECT_EQ(shmemx_req_wait(&requests[2]), 0);
  }
}

TEST_F(Nonblocking, NoneIsCompleteBeforeAllHaveStartedIt) {
  static long has_tested = 0;
  shmemx_req_h request = SHMEMX_REQ_INVALID;
  if (me_ == 1) shmem_long_wait_until(&has_tested, SHMEM_CMP_EQ, 1);
  EXPECT_EQ(shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &request), 0);
  if (me_ == 0 && pes_ > 1) {
    for (int i = 0; i < 100; ++i) EXPECT_EQ(shmemx_req_test(&request), 1);
    shmem_long_atomic_set(&has_tested, 1, 1);
  }
  EXPECT_EQ(shmemx_req_wait(&request), 0);
  EXPECT_LT(shmemx_req_wait(&request), 0);
  EXPECT_LT(shmemx_req_test(&request), 0);
}

TEST_F(Nonblocking, AThousandMayBeUnderWay) {
  const long count = is_slow() ? 300 : 1000;
  auto* source = reinterpret_cast<long*>(heap_.get().source);
  auto* dest = reinterpret_cast<long*>(heap_.get().dest);
  std::vector<shmemx_req_h> requests(count);
  for (long i = 0; i < count; ++i) {
    source[i] = i + me_;
    shmemx_broadcast_nb(SHMEM_TEAM_WORLD, dest + i, source + i, 1, pes_ - 1, &requests[i]);
  }
  for (long i = count; i-- > 0;) {
    ASSERT_EQ(shmemx_req_wait(&requests[i]), 0);
    ASSERT_EQ(dest[i], i + pes_ - 1);
  }
}

TEST_F(Nonblocking, ThreadsRunThemOnDifferentTeamsAndWaitForEachOthers) {
  std::vector<std::jthread> threads;
  for (const Party* party : {&world_, &reversed_}) {
    threads.emplace_back([party, own = buffers(threads.size())] {
      for (const Collective* function : one_of_each_kind(*party)) {
        const Verdict verdict =
            start_against_model(*function, *party, own, {count_for(*function, *party, 1100), 1});
        std::jthread([&] { EXPECT_TRUE(verdict()); }).join();
      }
    });
  }
}

}  // namespace
}  // namespace transom::test
