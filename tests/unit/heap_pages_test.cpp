#include "memory/heap_pages.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>
#include <set>

#include "memory/allocator.h"

namespace transom {
namespace {

TEST(IntervalSet, AgreesWithASetOfBits) {
  constexpr size_t size = 64;
  std::mt19937 random(1);
  IntervalSet set;
  std::bitset<size> bits;
  const auto any = [&] { return Interval{random() % size, random() % (size + 1)}; };
  for (int step = 0; step < 5000; ++step) {
    const Interval changed = any();
    const bool adding = random() % 2 == 0;
    adding ? set.add(changed) : set.remove(changed);
    for (size_t i = changed.begin; i < changed.end; ++i) bits[i] = adding;
    ASSERT_EQ(set.total(), bits.count());

    const Interval asked = any();
    std::vector<Interval> runs;
    for (size_t i = asked.begin; i < asked.end; ++i) {
      if (!bits[i]) continue;
      if (runs.empty() || runs.back().end != i) runs.push_back({i, i});
      ++runs.back().end;
    }
    ASSERT_EQ(set.within(asked), runs);
    ASSERT_TRUE(asked.empty() || set.covers(asked) == (runs == std::vector{asked}));
  }
}

// Uses the books as the heap does, and keeps its own list of what the system has given.
class Commitment : public testing::TestWithParam<bool> {
 protected:
  Interval allocate(size_t size) {
    const size_t offset = allocator_.allocate(size, 1).value_or(0);
    const Interval block{offset, offset + size};
    for (const Interval piece : pages_.missing(block, false)) {
      EXPECT_TRUE(committed_.within(piece).empty());
      committed_.add(piece);
      pieces_.emplace(piece.begin, piece.end);
      pages_.add(piece);
      ++commits_;
    }
    pages_.occupy(block);
    EXPECT_TRUE(committed_.covers(block));
    live_.add(block);
    return block;
  }

  void release(Interval block) {
    live_.remove(block);
    allocator_.release(block.begin);
    pages_.vacate(block, allocator_.hole_after(block.begin));
    for (const Interval piece : pages_.take_excess()) {
      EXPECT_TRUE(live_.within(piece).empty());
      EXPECT_TRUE(committed_.covers(piece));
      EXPECT_TRUE(!pages_.whole_pieces() || pieces_.erase({piece.begin, piece.end}) == 1);
      committed_.remove(piece);
    }
  }

  testing::AssertionResult is_frugal() const {
    return testing::AssertionResult(committed_.total() <= live_.total() / 10 * 11 + 48 * MiB)
           << committed_.total() << " bytes are committed for " << live_.total();
  }

  int commits() const { return commits_; }

 private:
  static constexpr size_t capacity = 256 * GiB;

  Allocator allocator_{capacity};
  HeapPages pages_{capacity, 4 * KiB, GetParam()};
  IntervalSet committed_;
  IntervalSet live_;
  std::set<std::pair<size_t, size_t>> pieces_;
  int commits_ = 0;
};

INSTANTIATE_TEST_SUITE_P(WholePieces, Commitment, testing::Bool());

TEST_P(Commitment, FollowsAHeapThatGrowsAndShrinks) {
  for (const size_t size : {100 * KiB, 3 * MiB + 1, 130 * MiB}) {
    std::vector<Interval> blocks;
    while (blocks.size() * size < GiB) {
      blocks.push_back(allocate(size));
      ASSERT_TRUE(is_frugal());
    }
    for (const Interval block : blocks) {
      release(block);
      ASSERT_TRUE(is_frugal());
    }
  }
}

TEST_P(Commitment, ASmallBlockDoesNotKeepALargeNeighboursMemory) {
  const Interval large = allocate(GiB + 1);
  allocate(8);
  release(large);
  EXPECT_TRUE(is_frugal());
}

TEST_P(Commitment, ALoopOfMallocAndFreeCommitsOnce) {
  release(allocate(16 * MiB));
  const int first = commits();
  for (int i = 0; i < 10; ++i) release(allocate(16 * MiB));
  EXPECT_EQ(commits(), first);
}

TEST_P(Commitment, RandomUseNeverLosesALivePage) {
  std::mt19937_64 random(2);
  std::vector<Interval> blocks;
  for (int step = 0; step < 5000 && !HasFailure(); ++step) {
    if (blocks.size() <= random() % 200) {
      blocks.push_back(allocate(1 + random() % (size_t{1} << random() % 28)));
    } else {
      std::swap(blocks[random() % blocks.size()], blocks.back());
      release(blocks.back());
      blocks.pop_back();
    }
    ASSERT_TRUE(GetParam() || is_frugal());
  }
  for (const Interval block : blocks) release(block);
  EXPECT_TRUE(is_frugal());
}

}  // namespace
}  // namespace transom
