#include <gtest/gtest.h>
#include <shmem.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <deque>
#include <thread>
#include <vector>

#include "api/collective_model.h"

namespace transom::test {
namespace {

using SyncArray = std::array<long, SHMEM_SYNC_SIZE>;

bool is_restored(const long* sync) {
  return std::all_of(sync, sync + SHMEM_SYNC_SIZE, [](long it) { return it == SHMEM_SYNC_VALUE; });
}

void dawdle(uint64_t random) {
  if (random % 4 == 0) std::this_thread::sleep_for(std::chrono::microseconds(random / 4 % 400));
}

// Teams and active sets that overlap, in orders and with gaps that differ from the world's.
class Collectives : public testing::Test {
 protected:
  void TearDown() override {
    shmem_sync_all();
    for (const Party* party : {&whole_set_, &even_set_, &tail_set_}) {
      EXPECT_TRUE(is_restored(party->set.sync)) << party->name;
    }
    shmem_free(heap_sync_);
  }

  // The ones with this PE.
  std::vector<const Party*> parties() const {
    std::vector<const Party*> all{&world_,    &shared_,    &reversed_, &evens_,
                                  &tail_set_, &whole_set_, &even_set_};
    std::erase_if(all, [](const Party* party) { return !party->has_me(); });
    return all;
  }

  // Each kind of collective, with arrays of each of these numbers of 64-bit elements.
  static void sweep(const Party& party, const Buffers& buffers, const std::vector<size_t>& lengths,
                    bool in_place = false) {
    for (const Collective* function : one_of_each_kind(party)) {
      uint64_t seed = 0;
      for (const size_t length : lengths) {
        const Case test{count_for(*function, party, length), ++seed, in_place};
        EXPECT_TRUE(matches_model(*function, party, buffers, test));
      }
    }
  }

  // They go in one round, whole in several, and in blocks that wait for their receiver.
  static inline const std::vector<size_t> one_length_per_algorithm{1, 1100, 17'001};

  static inline std::array<SyncArray, 2> static_syncs{};
  const int me_ = shmem_my_pe();
  const int pes_ = shmem_n_pes();
  const HeapBuffers heap_{1 * MiB};
  long* const heap_sync_ = static_cast<long*>(shmem_calloc(SHMEM_SYNC_SIZE, sizeof(long)));
  const SplitTeam reversed_team_{SHMEM_TEAM_WORLD, pes_ - 1, -1, pes_};
  const SplitTeam even_team_{SHMEM_TEAM_WORLD, 0, 2, (pes_ + 1) / 2};
  const Party world_ = Party::of(SHMEM_TEAM_WORLD, "the world");
  const Party shared_ = Party::of(SHMEM_TEAM_SHARED, "the shared team");
  const Party reversed_ = Party::of(reversed_team_.get(), "the world in reverse");
  const Party evens_ = Party::of(even_team_.get(), "the even PEs");
  const Party whole_set_ = Party::of({0, 0, pes_, static_syncs[0].data()});
  const Party even_set_ = Party::of({0, 1, (pes_ + 1) / 2, static_syncs[1].data()});
  const Party tail_set_ = Party::of({pes_ / 3, 0, pes_ - pes_ / 3, heap_sync_});
};

TEST_F(Collectives, EveryFunctionMatchesTheModel) {
  uint64_t seed = 0;
  for (const Collective& function : collectives()) {
    const Party& party = function.takes_set ? whole_set_ : world_;
    EXPECT_TRUE(matches_model(function, party, heap_.get(), {3, ++seed}));
    if (is_slow()) continue;
    // Too long for one round on a host, with a tail that fills no vector.
    const size_t count = count_for(function, party, 2 * KiB / function.type->width + 37);
    EXPECT_TRUE(matches_model(function, party, heap_.get(), {count, ++seed}));
  }
}

TEST_F(Collectives, EveryFunctionTakesNoElementsAndNullPointers) {
  for (const Collective& function : collectives()) {
    EXPECT_TRUE(
        matches_model(function, function.takes_set ? whole_set_ : world_, heap_.get(), {0}));
  }
}

TEST_F(Collectives, LengthsAroundEverySwitchMatchTheModel) {
  const std::vector<size_t> lengths{1,   2,   5,   6,    16,   17,   64,   65,     256,
                                    257, 512, 513, 1024, 1025, 2049, 4096, 16'384, 16'385};
  for (const Party* party : parties()) {
    // Other tests give these two one length for each algorithm.
    if (is_slow() && (party == &world_ || party == &whole_set_)) continue;
    sweep(*party, heap_.get(), is_slow() ? one_length_per_algorithm : lengths);
  }
}

TEST_F(Collectives, LengthsAroundEverySwitchKeepTheWidestElementWhole) {
  for (const size_t count : {1, 2, 3, 63, 65, 257, 513, 4097}) {
    EXPECT_TRUE(
        matches_model(collective("shmemx_complexld_prod_reduce"), world_, heap_.get(), {count}));
  }
}

TEST_F(Collectives, ArraysOfManyBlocksMatchTheModel) {
  const size_t length = is_slow() ? 70'001 : 400'001;
  const HeapBuffers large(32 * length);
  sweep(reversed_, large.get(), {length});
}

// Their stores bypass the caches, which needs aligned ones.
TEST_F(Collectives, ArraysLargerThanTheCachesMayStartAnywhere) {
  const size_t size = is_slow() ? 8 * KiB : 24 * MiB / static_cast<size_t>(std::max(pes_, 2));
  const HeapBuffers large(size + MiB);
  const Buffers odd{large.get().dest + 8, large.get().source + 24, large.get().size - 24};
  for (const char* name : {"shmem_long_broadcast", "shmem_long_sum_exscan"}) {
    EXPECT_TRUE(matches_model(collective(name), world_, odd, {size / sizeof(long) + 3}));
  }
}

// A root gets far ahead, fills the rings and streams, and is made to wait now and then.
TEST_F(Collectives, LongRunsOfOneWayCollectivesKeepTheirOrder) {
  for (const char* name : {"shmem_long_broadcast", "shmem_long_sum_exscan"}) {
    for (const size_t length : {1U, 250U}) {
      dawdle(me_ == 0 ? 1 : 1596);
      for (uint64_t turn = 0; turn < (is_slow() ? 40U : 300U); ++turn) {
        ASSERT_TRUE(matches_model(collective(name), world_, heap_.get(), {length, turn * pes_}));
      }
    }
  }
  auto* words = reinterpret_cast<long*>(heap_.get().dest);
  for (long turn = 0; turn < (is_slow() ? 300 : 5000); ++turn) {
    words[1] = turn;
    shmem_long_broadcast(SHMEM_TEAM_WORLD, words, words + 1, 1, 0);
    ASSERT_EQ(words[0], turn);
  }
  // The last ones must arrive though the root makes no further call.
  static long arrived = 0;
  if (me_ != 0) shmem_long_atomic_inc(&arrived, 0);
  while (me_ == 0 && __atomic_load_n(&arrived, __ATOMIC_ACQUIRE) < pes_ - 1) dawdle(400);
}

TEST_F(Collectives, TheRootOfAShortBroadcastAndTheFirstOfAScanWaitForNobody) {
  const bool synchronises = std::getenv("TRANSOM_CHECK") != nullptr;
  static long has_left = 0;
  auto* words = reinterpret_cast<long*>(heap_.get().dest);
  words[0] = me_ + 5;
  shmem_barrier_all();
  if (me_ != 0 && !synchronises) shmem_long_wait_until(&has_left, SHMEM_CMP_EQ, 1);
  shmem_long_broadcast(SHMEM_TEAM_WORLD, &words[1], words, 1, 0);
  shmem_broadcast64(&words[2], words, 1, 0, 0, 0, pes_, whole_set_.set.sync);
  shmem_long_sum_inscan(SHMEM_TEAM_WORLD, &words[3], words, 1);
  for (int pe = 1; pe < pes_ && me_ == 0; ++pe) shmem_long_atomic_set(&has_left, 1, pe);
  EXPECT_EQ(words[1], 5);
  EXPECT_TRUE(me_ == 0 || words[2] == 5);
}

TEST_F(Collectives, DestMayBeTheSource) {
  for (const Party* party : {&reversed_, &whole_set_}) {
    sweep(*party, heap_.get(), one_length_per_algorithm, true);
  }
}

TEST_F(Collectives, ArraysMayBeStatic) {
  alignas(8) static std::array<std::byte, 512 * KiB> dest;
  alignas(8) static std::array<std::byte, 512 * KiB> source;
  sweep(world_, {dest.data(), source.data(), dest.size()}, one_length_per_algorithm);
  sweep(whole_set_, {dest.data(), heap_.get().source, dest.size()}, one_length_per_algorithm);
}

TEST_F(Collectives, EitherArrayMayBePrivateOnAnyPe) {
  std::vector<std::byte> dest(2 * MiB);
  std::vector<std::byte> source(dest.size());
  const HeapBuffers heap(dest.size());
  const auto with = [&](bool private_dest, bool private_source) {
    return Buffers{private_dest ? dest.data() : heap.get().dest,
                   private_source ? source.data() : heap.get().source, dest.size()};
  };
  sweep(reversed_, with(me_ % 3 == 1, me_ == 0), one_length_per_algorithm);
  if (is_slow()) return;
  sweep(world_, with(true, true), {1, 300, 1100, 70'001});
  sweep(world_, with(me_ == pes_ - 1, false), {1100, 17'001}, true);
  sweep(whole_set_, with(false, true), one_length_per_algorithm);
  for (const Collective* function : one_of_each_kind(world_)) {
    const Case test{count_for(*function, world_, 5000), 1};
    EXPECT_TRUE(start_against_model(*function, world_, with(me_ == 0, true), test)());
  }
}

TEST_F(Collectives, EachPeMayPassAnotherPartOfTheHeap) {
  const size_t shift = static_cast<size_t>(me_ % 3) * 4 * KiB;
  const Buffers shifted{heap_.get().dest + shift, heap_.get().source + 2 * shift,
                        heap_.get().size - 16 * KiB};
  sweep(world_, shifted, {1100});
  for (const Collective* function : one_of_each_kind(world_)) {
    const Case in_place_on_one{count_for(*function, world_, 1100), 1, me_ == 0};
    EXPECT_TRUE(matches_model(*function, world_, heap_.get(), in_place_on_one));
  }
}

TEST_F(Collectives, AnArrayThatABroadcastDoesNotUseMayBeNull) {
  for (const size_t length : one_length_per_algorithm) {
    std::vector<long> values(length, me_ == 0 ? 7 : 0);
    shmem_broadcast64(me_ == 0 ? nullptr : values.data(), me_ == 0 ? values.data() : nullptr,
                      length, 0, 0, 0, pes_, whole_set_.set.sync);
    EXPECT_EQ(values, std::vector<long>(length, 7));
  }
}

TEST_F(Collectives, ByteArraysMayStartAnywhere) {
  const Buffers odd{heap_.get().dest + 1, heap_.get().source + 3, heap_.get().size - 3};
  for (const char* name : {"shmem_broadcastmem", "shmem_collectmem", "shmem_alltoallmem",
                           "shmem_int8_max_reduce", "shmem_uint8_sum_exscan"}) {
    for (const size_t length : {5U, 2049U, 70'001U}) {
      const Case test{count_for(collective(name), world_, length), length};
      EXPECT_TRUE(matches_model(collective(name), world_, odd, test));
    }
  }
}

TEST_F(Collectives, AnyPeMayBeTheRoot) {
  for (int root = 0; root < pes_; ++root) {
    for (const size_t length : one_length_per_algorithm) {
      const Case test{length, static_cast<uint64_t>(root)};
      EXPECT_TRUE(matches_model(collective("shmem_long_broadcast"), reversed_, heap_.get(), test));
      EXPECT_TRUE(matches_model(collective("shmem_broadcast32"), whole_set_, heap_.get(), test));
    }
  }
}

TEST_F(Collectives, StridesLeaveTheGapsAlone) {
  const Collective& function = collective("shmem_int_alltoalls");
  for (const auto& [dest, source] : {std::pair{1, 1}, {1, 2}, {5, 1}, {2, 70}}) {
    for (const size_t count : {1U, 15U, 33U}) {
      for (const bool in_place : {false, true}) {
        const Case test{count, count, in_place, dest, source};
        EXPECT_TRUE(matches_model(function, world_, heap_.get(), test));
      }
    }
  }
}

TEST_F(Collectives, SourcesMayBeConst) {
  static constexpr auto numbers = [] {
    std::array<long, 4200> values{};
    for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<long>(i) + 1;
    return values;
  }();
  auto* dest = reinterpret_cast<long*>(heap_.get().dest);
  const auto is_multiple = [&](size_t count, long factor) {
    return std::equal(dest, dest + count, numbers.begin(),
                      [&](long got, long number) { return got == number * factor; });
  };
  for (const size_t count : {size_t{1}, size_t{300}, numbers.size()}) {
    SCOPED_TRACE(count);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, numbers.data(), count);
    EXPECT_TRUE(is_multiple(count, pes_));
    shmem_long_sum_exscan(SHMEM_TEAM_WORLD, dest, numbers.data(), count);
    EXPECT_TRUE(is_multiple(count, me_));
    shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, numbers.data(), count, pes_ - 1);
    EXPECT_TRUE(is_multiple(count, 1));

    const size_t block = std::max(size_t{1}, count / 2 / static_cast<size_t>(pes_));
    const size_t last = block * static_cast<size_t>(pes_) - 1;
    const size_t last_of_mine = block * static_cast<size_t>(me_ + 1) - 1;
    shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, numbers.data(), block);
    EXPECT_EQ(dest[last], numbers[block - 1]);
    shmem_long_alltoall(SHMEM_TEAM_WORLD, dest, numbers.data(), block);
    EXPECT_EQ(dest[last], numbers[last_of_mine]);
    shmem_long_alltoalls(SHMEM_TEAM_WORLD, dest, numbers.data(), 1, 2, block);
    EXPECT_EQ(dest[last], numbers[2 * last_of_mine]);
  }
}

TEST_F(Collectives, BackToBackOnOverlappingGroupsWithRandomDelays) {
  const std::array all{&world_, &shared_, &reversed_, &evens_, &tail_set_, &whole_set_, &even_set_};
  for (uint64_t turn = 0; turn < (is_slow() ? 60U : 600U); ++turn) {
    const Party& party = *all[mix(1, turn) % all.size()];
    if (!party.has_me()) continue;
    const std::vector functions = one_of_each_kind(party);
    const Collective& function = *functions[mix(2, turn) % functions.size()];
    const size_t length = 1 + mix(3, turn) % (size_t{1} << mix(4, turn) % 14);
    dawdle(mix(static_cast<uint64_t>(me_) + 5, turn));
    const Case test{count_for(function, party, length), turn, mix(0, turn) % 4 == 0};
    EXPECT_TRUE(matches_model(function, party, heap_.get(), test));
  }
}

TEST_F(Collectives, ThreadsRunThemOnDifferentGroupsAtOnce) {
  const std::vector all{&world_, &reversed_, &evens_, &whole_set_, &tail_set_};
  std::deque<HeapBuffers> buffers;
  for (size_t i = 0; i < all.size(); ++i) buffers.emplace_back(512 * KiB);
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i]->has_me()) continue;
    threads.emplace_back([&, i] { sweep(*all[i], buffers[i].get(), one_length_per_algorithm); });
  }
}

TEST_F(Collectives, SyncArrayIsRestoredOnReturn) {
  for (const Collective* function : one_of_each_kind(whole_set_)) {
    for (const size_t length : one_length_per_algorithm) {
      const Case test{count_for(*function, whole_set_, length), length};
      EXPECT_TRUE(matches_model(*function, whole_set_, heap_.get(), test));
      EXPECT_TRUE(is_restored(whole_set_.set.sync)) << function->name << " of " << length;
      shmem_sync_all();
    }
  }
}

// The operands span many magnitudes, so that each order of operations rounds in its own way.
template <class Real>
void expect_same_bits(const Buffers& buffers, size_t count,
                      int (*reduce)(shmem_team_t, Real*, const Real*, size_t)) {
  const auto me = static_cast<uint64_t>(shmem_my_pe());
  auto* source = reinterpret_cast<Real*>(buffers.source);
  const size_t size = count * sizeof(Real);
  std::vector<std::byte> first(size);
  for (uint64_t run = 0; run < 3; ++run) {
    std::memset(buffers.source, static_cast<int>(me), size);  // padding that differs between PEs
    for (size_t i = 0; i < count; ++i) {
      const auto digits = static_cast<int64_t>(mix(me, i));
      source[i] = std::ldexp(static_cast<Real>(digits) / 3, static_cast<int>(digits % 20) - 62);
    }
    dawdle(mix(me, run) * 4);
    reduce(SHMEM_TEAM_WORLD, reinterpret_cast<Real*>(buffers.dest), source, count);
    shmem_sync_all();
    if (run == 0) shmem_getmem(first.data(), buffers.dest, size, 0);
    EXPECT_EQ(std::memcmp(first.data(), buffers.dest, size), 0) << count << " in run " << run;
    shmem_sync_all();
  }
}

TEST_F(Collectives, FloatingPointResultsHaveTheSameBitsEverywhereAndEveryTime) {
  for (const size_t count : {50U, 700U, 8201U}) {
    expect_same_bits(heap_.get(), count, shmem_float_sum_reduce);
    expect_same_bits(heap_.get(), count, shmem_double_prod_reduce);
    if (pes_ > 1) expect_same_bits(heap_.get(), count, shmem_longdouble_sum_reduce);
  }
}

// Which of two operands a maximum keeps depends on their order when they are zeros or a NaN.
TEST_F(Collectives, UnorderedValuesGiveTheSameBitsEverywhere) {
  auto* source = reinterpret_cast<double*>(heap_.get().source);
  auto* dest = reinterpret_cast<double*>(heap_.get().dest);
  const std::array choices{0.0, -0.0, std::nan("")};
  for (const size_t count : {50U, 700U, 8201U}) {
    for (size_t i = 0; i < count; ++i) source[i] = choices[mix(static_cast<uint64_t>(me_), i) % 3];
    shmem_double_max_reduce(SHMEM_TEAM_WORLD, dest, source, count);
    shmem_sync_all();
    std::vector<std::byte> first(count * sizeof(double));
    shmem_getmem(first.data(), dest, first.size(), 0);
    EXPECT_EQ(std::memcmp(first.data(), heap_.get().dest, first.size()), 0) << count;
    shmem_sync_all();
  }
}

}  // namespace
}  // namespace transom::test
