#include "memory/arena.h"
#include "memory/huge_pages.h"
#include "memory/mapping.h"

#include <sys/stat.h>
#include <sys/time.h>

#include <csignal>

#include "memory/limits.h"
#include "memory/memory_file.h"
#include "support/text_checks.h"
#include "topology/system_files.h"
#include "unit/child.h"

namespace transom::test {
namespace {

size_t allocated(const Arena& arena) {
  struct stat file {};
  EXPECT_EQ(fstat(arena.descriptor(), &file), 0);
  return static_cast<size_t>(file.st_blocks) * 512;
}

size_t addresses_in_use() {
  return keyed_number(read_file("/proc/self/status"), "VmSize:").value_or(0) * KiB;
}

TEST(Arena, HasHugePagesIfItSaysSo) {
  const bool claimed = describe_huge_pages() == "the heap uses huge pages";
  Arena arena("test", 64 * MiB, GiB);
  arena.commit({0, 8 * MiB});
  std::fill_n(arena.base(), 8 * MiB, std::byte{1});
  const auto mapped = keyed_number(read_file("/proc/self/smaps_rollup"), "ShmemPmdMapped:");
  EXPECT_EQ(mapped.value_or(0) > 0, claimed);
}

// Where pages have more than 4 KiB, huge ones have more than 2 MiB.
TEST(Arena, TakesNoPageLargerThanItAskedFor) {
  if (describe_huge_pages().starts_with("the heap may use")) GTEST_SKIP() << describe_huge_pages();
  Arena arena("test", GiB, GiB);
  arena.commit({0, 2 * MiB});
  arena.commit({GiB - 2 * MiB, GiB});
  EXPECT_EQ(allocated(arena), 4 * MiB);
}

TEST(Arena, GrowsInPlaceWithRealZeroedPagesThatAPeerSees) {
  Arena arena("test", 64 * MiB, GiB);
  const Mapping peer = map_shared(arena.descriptor(), arena.capacity());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(arena.base()) % GiB, 0U);
  EXPECT_EQ(allocated(arena), 0U);

  arena.commit({0, 2 * MiB});
  arena.base()[5] = std::byte{1};
  arena.commit({6 * MiB, 8 * MiB});
  EXPECT_EQ(allocated(arena), 4 * MiB);
  EXPECT_EQ(peer.data()[5], std::byte{1});
  peer.data()[8 * MiB - 1] = std::byte{2};
  EXPECT_EQ(arena.base()[8 * MiB - 1], std::byte{2});

  arena.release({6 * MiB, 8 * MiB});
  EXPECT_EQ(allocated(arena), 2 * MiB);
  arena.commit({2 * MiB, 8 * MiB});
  EXPECT_EQ(arena.base()[5], std::byte{1});
  EXPECT_EQ(peer.data()[8 * MiB - 1], std::byte{0});
}

TEST(Arena, RefusesToOutgrowItsAddresses) {
  Arena arena("test", 4 * MiB, page_size());
  EXPECT_TRUE(mentions(error_of([&] { arena.commit({0, 6 * MiB}); }), {"6 MiB", "4 MiB"}));
  EXPECT_EQ(allocated(arena), 0U);
}

TEST(Arena, AFileSizeLimitIsAnErrorAndNotASignal) {
  Arena arena("test", 64 * MiB, page_size());
  arena.commit({0, 2 * MiB});
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  lower_limit(RLIMIT_FSIZE, 4 * MiB);
  const std::string error = error_of([&] { arena.commit({2 * MiB, 6 * MiB}); });
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &before), 0);
  EXPECT_TRUE(mentions(error, {"6 MiB", "4 MiB", "ulimit -f"}));
  EXPECT_EQ(allocated(arena), 2 * MiB);
}

TEST(Arena, AlignsToAGibibyteWithFewAddressesToSpare) {
  in_child([] {
    lower_limit(RLIMIT_AS, addresses_in_use() + 256 * MiB);
    const HeapCapacity limit = heap_capacity(2, 2);
    EXPECT_TRUE(mentions(limit.explain("PE 1"), {"PE 1", "ulimit -v"}));
    const size_t capacity = limit.size;
    EXPECT_GE(capacity, 48 * MiB);
    EXPECT_LE(capacity, 64 * MiB);
    const Arena one("one", capacity, GiB);
    const Arena two("two", capacity, GiB);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(one.base()) % GiB, 0U);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(two.base()) % GiB, 0U);
    EXPECT_TRUE(
        mentions(error_of([] { const Arena big("big", GiB, GiB); }), {"1 GiB", "ulimit -v"}));
    EXPECT_TRUE(mentions(error_of([&] { map_shared(two.descriptor(), GiB); }), {"ulimit -v"}));
  });
}

TEST(Arena, GrowsUnderAProfilersTimer) {
  in_child([] {
    struct sigaction action {};
    action.sa_handler = [](int) {};
    ASSERT_EQ(sigaction(SIGALRM, &action, nullptr), 0);
    const itimerval often{{0, 2000}, {0, 2000}};
    ASSERT_EQ(setitimer(ITIMER_REAL, &often, nullptr), 0);
    Arena arena("test", 64 * MiB, page_size());
    arena.commit({0, 64 * MiB});
    EXPECT_EQ(allocated(arena), 64 * MiB);
  });
}

TEST(Arena, AChildDoesNotInheritPrivateBuffers) {
  const Mapping buffer = map_private(page_size());
  const auto mapped = [&] { return msync(buffer.data(), buffer.size(), MS_ASYNC) == 0; };
  in_child([&] { EXPECT_FALSE(mapped()); });
  EXPECT_TRUE(mapped());
}

}  // namespace
}  // namespace transom::test
