#include "memory/allocator.h"

#include <gtest/gtest.h>

#include <random>

#include "base/bytes.h"

namespace transom {
namespace {

TEST(Allocator, SmallBlocksPackAndLargerOnesHaveTheirOwnLines) {
  Allocator heap(KiB);
  EXPECT_EQ(heap.allocate(1, 1), 0U);
  EXPECT_EQ(heap.allocate(17, 1), 16U);
  EXPECT_EQ(heap.allocate(65, 1), 64U);
  EXPECT_EQ(heap.allocate(16, 1), 48U);
  EXPECT_EQ(heap.allocate(16, 1), 192U);
  EXPECT_EQ(heap.allocate(8, 512), 512U);
}

TEST(Allocator, KnowsOnlyTheStartsOfLiveBlocks) {
  Allocator heap(KiB);
  ASSERT_EQ(heap.allocate(100, 1), 0U);
  EXPECT_EQ(heap.block_size(0), 100U);
  EXPECT_EQ(heap.block_size(16), std::nullopt);
  heap.release(0);
  EXPECT_EQ(heap.block_size(0), std::nullopt);
}

TEST(Allocator, HugeRequestsDoNotWrapAround) {
  Allocator heap(KiB);
  ASSERT_EQ(heap.allocate(64, 1), 0U);
  for (const size_t size : {SIZE_MAX, SIZE_MAX - 63, SIZE_MAX / 2 + 1}) {
    EXPECT_EQ(heap.allocate(size, 1), std::nullopt);
    EXPECT_FALSE(heap.resize(0, size));
  }
  EXPECT_EQ(heap.allocate(1, SIZE_MAX / 2 + 1), std::nullopt);
}

TEST(Allocator, ResizesInPlaceUntilANeighbourIsInTheWay) {
  Allocator heap(KiB);
  ASSERT_EQ(heap.allocate(256, 1), 0U);
  ASSERT_EQ(heap.allocate(64, 1), 256U);
  EXPECT_TRUE(heap.resize(0, 64));
  EXPECT_TRUE(heap.resize(0, 256));
  EXPECT_FALSE(heap.resize(0, 257));
  EXPECT_EQ(heap.block_size(0), 256U);
  EXPECT_TRUE(heap.resize(256, 768));
  EXPECT_FALSE(heap.resize(256, 769));
}

// A search through every hole would take this test hours.
TEST(Allocator, ManyUselessHolesDoNotSlowIt) {
  constexpr size_t blocks = 200000;
  Allocator heap(GiB);
  for (size_t i = 0; i < blocks; ++i) ASSERT_EQ(heap.allocate(64, 1), 64 * i);
  for (size_t i = 1; i < blocks; i += 2) heap.release(64 * i);
  for (size_t i = 0; i < blocks / 2; ++i) ASSERT_EQ(heap.allocate(64, 128), 64 * blocks + 128 * i);
}

// Checks an allocator against the list of its blocks.
class Model {
 public:
  void allocate(size_t size, size_t alignment) {
    const size_t offset = heap_.allocate(size, alignment).value_or(1);
    ASSERT_EQ(offset % std::max<size_t>(alignment, 16), 0U);
    ASSERT_FALSE(blocks_.contains(offset));
    record(offset, size);
  }

  void resize_or_release(size_t choice, size_t size) {
    const auto block =
        blocks_.lower_bound(choice % (blocks_.empty() ? 1 : blocks_.rbegin()->first + 1));
    if (block == blocks_.end()) return;
    ASSERT_EQ(heap_.block_size(block->first), block->second);
    if (size % 4 != 0) {
      heap_.release(block->first);
      blocks_.erase(block);
    } else if (heap_.resize(block->first, size)) {
      record(block->first, size);
    }
  }

  void check_nothing_leaked() {
    for (const auto& [offset, size] : blocks_) heap_.release(offset);
    EXPECT_EQ(heap_.allocate(capacity, 1), 0U);
  }

 private:
  void record(size_t offset, size_t size) {
    const auto block = blocks_.insert_or_assign(offset, size).first;
    ASSERT_TRUE(size < cache_line || offset % cache_line == 0);
    ASSERT_LE(offset + size,
              std::next(block) == blocks_.end() ? capacity : std::next(block)->first);
    if (block == blocks_.begin()) return;
    ASSERT_LE(std::prev(block)->first + std::prev(block)->second, offset);
  }

  static constexpr size_t capacity = GiB;

  Allocator heap_{capacity};
  std::map<size_t, size_t> blocks_;
};

TEST(Allocator, RandomUseNeverOverlapsOrLeaks) {
  std::mt19937_64 random(1);
  Model model;
  for (int step = 0; step < 50000 && !HasFailure(); ++step) {
    const size_t scale = size_t{1} << random() % 14;
    const size_t size = 1 + random() % scale;
    if (random() % 2 == 0) {
      model.allocate(size, size_t{1} << random() % 11);
    } else {
      model.resize_or_release(random(), size);
    }
  }
  model.check_nothing_leaked();
}

}  // namespace
}  // namespace transom
