#include <gtest/gtest.h>
#include <shmem.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <climits>
#include <deque>
#include <functional>
#include <numeric>
#include <thread>
#include <vector>

#include "api/collective_model.h"

namespace transom::test {
namespace {

using Pes = std::vector<int>;

Pes strided(const Pes& parent, int start, int stride, int size) {
  Pes pes;
  for (int i = 0, rank = start; i < size; ++i, rank += stride) {
    pes.push_back(parent.at(static_cast<size_t>(rank)));
  }
  return pes;
}

int rank_in(const Pes& pes, int pe) {
  const auto found = std::ranges::find(pes, pe);
  return found == pes.end() ? -1 : static_cast<int>(found - pes.begin());
}

class Teams : public testing::Test {
 protected:
  Teams() { std::iota(world_.begin(), world_.end(), 0); }

  // `team` is the handle that this PE was given for a team of the world's `pes`.
  void expect_team(shmem_team_t team, const Pes& pes) const {
    if (rank_in(pes, me_) < 0) {
      EXPECT_EQ(team, SHMEM_TEAM_INVALID);
      return;
    }
    const auto size = static_cast<int>(pes.size());
    ASSERT_EQ(shmem_team_n_pes(team), size);
    EXPECT_EQ(shmem_team_my_pe(team), rank_in(pes, me_));
    for (int pe = -1; pe <= pes_; ++pe) {
      EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team), rank_in(pes, pe));
      EXPECT_EQ(shmem_team_translate_pe(team, pe, SHMEM_TEAM_WORLD),
                pe >= 0 && pe < size ? pes[static_cast<size_t>(pe)] : -1);
    }
    int* numbers = reinterpret_cast<int*>(heap_.get().dest);
    numbers[0] = me_;
    EXPECT_EQ(shmem_int_fcollect(team, numbers + 1, numbers, 1), 0);
    EXPECT_EQ(Pes(numbers + 1, numbers + 1 + size), pes);
  }

  Pes shared_pes() const {
    Pes pes = world_;
    std::erase_if(pes, [&](int pe) { return shmem_ptr(heap_.get().dest, pe) == nullptr; });
    return pes;
  }

  static void expect_refused(shmem_team_t parent, int start, int stride, int size,
                             const shmem_team_config_t* config = nullptr, long mask = 0) {
    shmem_team_t team = SHMEM_TEAM_WORLD;
    EXPECT_NE(shmem_team_split_strided(parent, start, stride, size, config, mask, &team), 0)
        << start << ", " << stride << ", " << size;
    EXPECT_EQ(team, SHMEM_TEAM_INVALID);
  }

  const int me_ = shmem_my_pe();
  const int pes_ = shmem_n_pes();
  Pes world_ = Pes(static_cast<size_t>(pes_));
  const HeapBuffers heap_{4096};
};

TEST_F(Teams, WorldHoldsEveryPe) { expect_team(SHMEM_TEAM_WORLD, world_); }

TEST_F(Teams, SharedHoldsThePesWhoseMemoryIsMapped) {
  expect_team(SHMEM_TEAM_SHARED, shared_pes());
}

TEST_F(Teams, InvalidHandleGetsTheReturnCodes) {
  shmem_team_config_t config{};
  EXPECT_EQ(shmem_team_my_pe(SHMEM_TEAM_INVALID), -1);
  EXPECT_EQ(shmem_team_n_pes(SHMEM_TEAM_INVALID), -1);
  EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_INVALID, 0, SHMEM_TEAM_WORLD), -1);
  EXPECT_EQ(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 0, SHMEM_TEAM_INVALID), -1);
  EXPECT_NE(shmem_team_get_config(SHMEM_TEAM_INVALID, SHMEM_TEAM_NUM_CONTEXTS, &config), 0);
  EXPECT_EQ(shmem_team_ptr(SHMEM_TEAM_INVALID, heap_.get().dest, 0), nullptr);
  expect_refused(SHMEM_TEAM_INVALID, 0, 1, 1);
  shmem_team_destroy(SHMEM_TEAM_INVALID);
}

TEST_F(Teams, EveryTripletIsSplitOrRefused) {
  const int limit = std::min(pes_, is_slow() ? 2 : 5);
  for (int start = pes_ - limit - 1; start <= pes_; ++start) {
    for (int stride = -limit; stride <= limit; ++stride) {
      for (int size = 0; size <= limit + 1; ++size) {
        const int last = start + stride * (size - 1);
        if (size == 0 || (stride == 0 && size > 1) || std::min(start, last) < 0 ||
            std::max(start, last) >= pes_) {
          expect_refused(SHMEM_TEAM_WORLD, start, stride, size);
        } else {
          const SplitTeam team(SHMEM_TEAM_WORLD, start, stride, size);
          expect_team(team.get(), strided(world_, start, stride, size));
        }
      }
    }
  }
}

TEST_F(Teams, ExtremeTripletsDoNotOverflow) {
  expect_refused(SHMEM_TEAM_WORLD, 0, 1 << 16, (1 << 16) + 1);
  expect_refused(SHMEM_TEAM_WORLD, 0, INT_MIN, 3);
  expect_refused(SHMEM_TEAM_WORLD, 0, 1, INT_MIN);
  const SplitTeam last(SHMEM_TEAM_WORLD, pes_ - 1, INT_MAX, 1);
  if (me_ != pes_ - 1) return;
  const SplitTeam again(last.get(), 0, INT_MIN, 1);
  expect_team(again.get(), {me_});
}

TEST_F(Teams, StridesCountInTheParent) {
  for (const auto& [parent, pes] :
       {std::pair{SHMEM_TEAM_WORLD, world_}, std::pair{SHMEM_TEAM_SHARED, shared_pes()}}) {
    const auto size = static_cast<int>(pes.size());
    const int half = (size + 1) / 2;
    const SplitTeam child(parent, size - 1, -2, half);
    const Pes child_pes = strided(pes, size - 1, -2, half);
    expect_team(child.get(), child_pes);
    if (child.get() == SHMEM_TEAM_INVALID) continue;

    const SplitTeam grandchild(child.get(), half - 1, -2, (half + 1) / 2);
    const Pes grandchild_pes = strided(child_pes, half - 1, -2, (half + 1) / 2);
    expect_team(grandchild.get(), grandchild_pes);
    if (grandchild.get() == SHMEM_TEAM_INVALID) continue;
    EXPECT_EQ(shmem_team_translate_pe(grandchild.get(), 0, child.get()), half - 1);
  }
}

TEST_F(Teams, GridsGiveRowsAndColumns) {
  const SplitTeam parent(SHMEM_TEAM_WORLD, pes_ - 1, -1, pes_);
  const Pes pes = strided(world_, pes_ - 1, -1, pes_);
  const int rank = rank_in(pes, me_);
  for (const int width : {1, 2, 3, pes_, pes_ + 1, INT_MAX}) {
    shmem_team_t row = SHMEM_TEAM_INVALID;
    shmem_team_t column = SHMEM_TEAM_INVALID;
    ASSERT_EQ(shmem_team_split_2d(parent.get(), width, nullptr, 0, &row, nullptr, 0, &column), 0);
    Pes in_row = pes;
    Pes in_column = pes;
    std::erase_if(in_row, [&](int pe) { return rank_in(pes, pe) / width != rank / width; });
    std::erase_if(in_column, [&](int pe) { return rank_in(pes, pe) % width != rank % width; });
    expect_team(row, in_row);
    expect_team(column, in_column);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
  }
}

TEST_F(Teams, BadGridsAreRefused) {
  for (const auto& [parent, width] :
       {std::pair{SHMEM_TEAM_WORLD, 0}, {SHMEM_TEAM_WORLD, -1}, {SHMEM_TEAM_INVALID, 1}}) {
    shmem_team_t row = SHMEM_TEAM_WORLD;
    shmem_team_t column = SHMEM_TEAM_WORLD;
    EXPECT_NE(shmem_team_split_2d(parent, width, nullptr, 0, &row, nullptr, 0, &column), 0);
    EXPECT_EQ(row, SHMEM_TEAM_INVALID);
    EXPECT_EQ(column, SHMEM_TEAM_INVALID);
  }
}

TEST_F(Teams, ConfigIsKeptWhereTheMaskNamesIt) {
  const shmem_team_config_t wanted{.num_contexts = 3};
  shmem_team_t row = SHMEM_TEAM_INVALID;
  shmem_team_t column = SHMEM_TEAM_INVALID;
  ASSERT_EQ(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, &wanted, SHMEM_TEAM_NUM_CONTEXTS, &row,
                                &wanted, 0, &column),
            0);
  shmem_team_config_t got{.num_contexts = -5};
  EXPECT_EQ(shmem_team_get_config(row, 0, nullptr), 0);
  EXPECT_EQ(shmem_team_get_config(row, 0, &got), 0);
  EXPECT_EQ(got.num_contexts, -5);
  EXPECT_EQ(shmem_team_get_config(row, SHMEM_TEAM_NUM_CONTEXTS, &got), 0);
  EXPECT_EQ(got.num_contexts, 3);
  EXPECT_EQ(shmem_team_get_config(column, SHMEM_TEAM_NUM_CONTEXTS, &got), 0);
  EXPECT_EQ(got.num_contexts, 0);
  shmem_team_destroy(row);
  shmem_team_destroy(column);
}

TEST_F(Teams, BadConfigOnOnePeIsRefusedOnAll) {
  const shmem_team_config_t good{.num_contexts = 1};
  const shmem_team_config_t negative{.num_contexts = -1};
  const long mask = SHMEM_TEAM_NUM_CONTEXTS;
  expect_refused(SHMEM_TEAM_WORLD, 0, 1, pes_, me_ == 0 ? &negative : &good, mask);
  expect_refused(SHMEM_TEAM_WORLD, 0, 1, pes_, me_ == 0 ? nullptr : &good, mask);
  expect_refused(SHMEM_TEAM_WORLD, 0, 1, pes_, &good, me_ == 0 ? mask << 1 : mask);
}

TEST_F(Teams, PointersCountInTheTeam) {
  const SplitTeam reversed(SHMEM_TEAM_WORLD, pes_ - 1, -1, pes_);
  const std::byte* array = heap_.get().dest;
  for (int rank = 0; rank < pes_; ++rank) {
    EXPECT_EQ(shmem_team_ptr(reversed.get(), array, rank), shmem_ptr(array, pes_ - 1 - rank));
  }
  EXPECT_EQ(shmem_team_ptr(reversed.get(), array, pes_ - 1 - me_), array);
  EXPECT_EQ(shmem_team_ptr(reversed.get(), array, -1), nullptr);
  EXPECT_EQ(shmem_team_ptr(reversed.get(), array, pes_), nullptr);
}

TEST_F(Teams, DestroyCompletesTheWorkOfItsContexts) {
  static int received;
  {
    const SplitTeam reversed(SHMEM_TEAM_WORLD, pes_ - 1, -1, pes_);
    shmem_ctx_t context = SHMEM_CTX_INVALID;
    ASSERT_EQ(shmem_team_create_ctx(reversed.get(), 0, &context), 0);
    shmem_ctx_int_p(context, &received, me_ + 1, me_);
  }
  shmem_sync_all();
  EXPECT_EQ(received, pes_ - me_);
}

// Teams of one PE and of two leave each PE with other slots in use. Slots do not depend on the
// transport, so a slow machine makes do with a few.
TEST_F(Teams, AThousandAndTwentyFourLiveHoweverTheyAreSplit) {
  std::deque<SplitTeam> teams;
  std::vector<Pes> members;
  for (int i = 0; i < (is_slow() ? 64 : 1024); ++i) {
    const int start = static_cast<int>(mix(0, static_cast<uint64_t>(i)) % world_.size());
    const int size = i % 3 == 0 ? pes_ - start : std::min(i % 3, pes_ - start);
    teams.emplace_back(SHMEM_TEAM_WORLD, start, 1, size);
    members.push_back(strided(world_, start, 1, size));
  }
  for (size_t i = 0; i < teams.size(); ++i) expect_team(teams[i].get(), members[i]);
}

// One PE runs out by itself, which takes no messages.
TEST_F(Teams, SplitsFailEverywhereWhileOneMemberHasNoRoom) {
  const SplitTeam alone(SHMEM_TEAM_WORLD, pes_ - 1, 1, 1);
  std::vector<shmem_team_t> teams;
  for (shmem_team_t team = SHMEM_TEAM_INVALID;
       shmem_team_split_strided(alone.get(), 0, 1, 1, nullptr, 0, &team) == 0;) {
    teams.push_back(team);
  }
  EXPECT_GE(teams.size(), me_ == pes_ - 1 ? 1024U : 0U);
  expect_refused(SHMEM_TEAM_WORLD, 0, 1, pes_);
  if (pes_ > 1) {
    expect_team(SplitTeam(SHMEM_TEAM_WORLD, 0, 1, pes_ - 1).get(), strided(world_, 0, 1, pes_ - 1));
  }

  // There is now room for the rows alone, and a failed grid gives it back.
  if (!teams.empty()) shmem_team_destroy(std::exchange(teams.back(), SHMEM_TEAM_INVALID));
  shmem_team_t row = SHMEM_TEAM_WORLD;
  shmem_team_t column = SHMEM_TEAM_WORLD;
  EXPECT_NE(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, nullptr, 0, &row, nullptr, 0, &column), 0);
  EXPECT_EQ(row, SHMEM_TEAM_INVALID);
  expect_team(SplitTeam(SHMEM_TEAM_WORLD, 0, 1, pes_).get(), world_);
  std::ranges::for_each(teams, shmem_team_destroy);
}

TEST_F(Teams, ThreadsSplitDifferentParentsAtOnce) {
  constexpr size_t count = 3;
  std::deque<SplitTeam> parents;
  std::deque<HeapBuffers> buffers;
  for (size_t i = 0; i < count; ++i) {
    parents.emplace_back(SHMEM_TEAM_WORLD, 0, 1, pes_);
    buffers.emplace_back(4096);
  }
  const auto split_and_use = [&](size_t thread) {
    for (uint64_t turn = 0; turn < (is_slow() ? 8U : 40U); ++turn) {
      const SplitTeam team(parents[thread].get(), pes_ - 1, -1, pes_);
      EXPECT_TRUE(matches_model(collective("shmem_long_sum_reduce"),
                                Party::of(team.get(), "a team"), buffers[thread].get(),
                                {2, turn * count + thread}));
    }
  };
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < count; ++i) threads.emplace_back(split_and_use, i);
}

// Each PE in turn comes late. Nobody may then see a count that is behind its own.
void expect_to_wait_for_all(int stride, const std::function<void()>& sync) {
  static long entered;
  entered = 0;
  shmem_barrier_all();
  const int me = shmem_my_pe();
  const int pes = shmem_n_pes();
  for (long turn = 1; turn <= 3L * pes && me % stride == 0; ++turn) {
    const auto late = static_cast<int>(turn % pes / stride * stride);
    if (me == late) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    shmem_long_atomic_set(&entered, turn, me);
    shmem_quiet();
    sync();
    EXPECT_GE(shmem_long_atomic_fetch(&entered, late), turn);
  }
  shmem_barrier_all();
}

std::array<long, SHMEM_BARRIER_SYNC_SIZE> barrier_sync;

TEST_F(Teams, EverySyncWaitsForAllItsMembers) {
  const int half = (pes_ + 1) / 2;
  const SplitTeam evens(SHMEM_TEAM_WORLD, 0, 2, half);
  expect_to_wait_for_all(1, shmem_sync_all);
  expect_to_wait_for_all(1, shmem_barrier_all);
  expect_to_wait_for_all(2, [&] { EXPECT_EQ(shmem_team_sync(evens.get()), 0); });
  expect_to_wait_for_all(1, [&] { shmem_sync(0, 0, pes_, barrier_sync.data()); });
  expect_to_wait_for_all(2, [&] { shmem_barrier(0, 1, half, barrier_sync.data()); });
  shmem_barrier(me_, 40, 1, barrier_sync.data());
  EXPECT_EQ(barrier_sync, decltype(barrier_sync){});
}

TEST_F(Teams, BarriersCompleteTheDefaultContextsWork) {
  constexpr size_t size = 200'000;
  const HeapBuffers arrays(size);
  const auto [dest, source, ignored] = arrays.get();
  for (int turn = 1; turn <= 6; ++turn) {
    std::fill_n(source, size, static_cast<std::byte>(turn));
    shmem_putmem_nbi(dest, source, size, (me_ + turn) % pes_);
    if (turn % 2 == 0) {
      shmem_barrier_all();
    } else {
      shmem_barrier(0, 0, pes_, barrier_sync.data());
    }
    EXPECT_EQ(std::count(dest, dest + size, static_cast<std::byte>(turn)), size);
    shmem_sync_all();
  }
}

TEST_F(Teams, CollectivesGoOnWhileOtherWorkIsHeldBack) {
  static long received;
  shmem_ctx_t context = SHMEM_CTX_INVALID;
  ASSERT_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context), 0);
  const Party world = Party::of(SHMEM_TEAM_WORLD, "the world");
  const HeapBuffers arrays(256 * KiB);
  for (shmem_ctx_t batched : {context, SHMEM_CTX_DEFAULT}) {
    shmem_ctx_session_start(batched, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
  }
  shmem_ctx_long_p(context, &received, 7, (me_ + 1) % pes_);
  shmem_barrier_all();
  for (const Collective* function : one_of_each_kind(world)) {
    for (const size_t length : {1U, 300U, 4201U}) {
      EXPECT_TRUE(
          matches_model(*function, world, arrays.get(), {count_for(*function, world, length)}));
    }
  }
  for (shmem_ctx_t batched : {context, SHMEM_CTX_DEFAULT}) shmem_ctx_session_stop(batched);
  shmem_ctx_destroy(context);
  shmem_sync_all();
  EXPECT_EQ(received, 7);
}

}  // namespace
}  // namespace transom::test
