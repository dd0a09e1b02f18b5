// This program's own variables. The library is linked into it statically; tests/job has the other
// ways to link.
#include "memory/static_data.h"

#include <sys/stat.h>

#include <array>

#include "base/bytes.h"
#include "memory/mapping.h"
#include "support/text_checks.h"
#include "topology/system_files.h"
#include "unit/child.h"

namespace transom::test {
namespace {

volatile int initialized = 41;
std::array<volatile char, 256 * MiB> untouched;
const std::array<int, 2> constant{1, 2};

const StaticRange* range_of(const volatile void* variable) {
  for (const StaticRange& each : static_data().ranges) {
    const auto offset =
        reinterpret_cast<uintptr_t>(variable) - reinterpret_cast<uintptr_t>(each.range.data());
    if (offset < each.range.size()) return &each;
  }
  return nullptr;
}

TEST(StaticData, HoldsVariablesAndConstantsInFewRanges) {
  const int local = 0;
  const auto& ranges = static_data().ranges;
  ASSERT_FALSE(ranges.empty());
  EXPECT_LE(ranges.size(), 4U);
  EXPECT_TRUE(ranges[0].writable);
  EXPECT_EQ(range_of(&initialized), ranges.data());
  EXPECT_EQ(range_of(&untouched.back()), ranges.data());
  ASSERT_NE(range_of(&constant), nullptr);
  EXPECT_FALSE(range_of(&constant)->writable);
  EXPECT_EQ(range_of(&local), nullptr);
}

TEST(StaticData, AChildHasItsVariablesAsOfTheFork) {
  std::array<int, 2> gate{};
  ASSERT_EQ(pipe(gate.data()), 0);
  const Descriptor reader(gate[0]);
  Descriptor writer(gate[1]);
  untouched[100 * MiB] = 7;
  in_child(
      [&] {
        writer = {};
        char end = 0;
        ASSERT_EQ(read(reader.get(), &end, 1), 0);
        EXPECT_EQ(+initialized, 41);
        EXPECT_EQ(+untouched[100 * MiB], 7);
        EXPECT_EQ(+untouched[200 * MiB], 0);
        initialized = 43;
        in_child([] { EXPECT_EQ(+initialized, 43); });
        EXPECT_EQ(static_data().ranges[0].descriptor, -1);
        EXPECT_NE(static_data().why_private, "");
      },
      [&] {
        initialized = 42;
        untouched[200 * MiB] = 8;
        writer = {};
      });
  EXPECT_EQ(+initialized, 42);
  initialized = 41;
  untouched[200 * MiB] = 0;
}

#ifdef SANITIZED

TEST(StaticData, StaysPrivateUnderASanitizer) {
  EXPECT_EQ(static_data().ranges[0].descriptor, -1);
  EXPECT_TRUE(mentions(static_data().why_private, {"sanitizer"}));
}

#else

TEST(StaticData, AnotherMappingReachesTheVariables) {
  ASSERT_EQ(static_data().why_private, "");
  const StaticRange& data = static_data().ranges[0];
  const Mapping peer = map_shared(data.descriptor, data.range.size());
  const auto offset =
      reinterpret_cast<uintptr_t>(&initialized) - reinterpret_cast<uintptr_t>(data.range.data());
  auto& there = *reinterpret_cast<volatile int*>(peer.data() + offset);
  EXPECT_EQ(+there, 41);
  there = 5;
  EXPECT_EQ(+initialized, 5);
  initialized = 41;
}

TEST(StaticData, UntouchedVariablesTakeNoMemoryEvenAfterAFork) {
  in_child([] {});
  struct stat file {};
  ASSERT_EQ(fstat(static_data().ranges[0].descriptor, &file), 0);
  EXPECT_GE(static_cast<size_t>(file.st_size), sizeof untouched);
  EXPECT_LT(static_cast<size_t>(file.st_blocks) * 512, sizeof untouched / 16);
}

TEST(StaticData, AChildWithNoRoomForACopyStillLeavesItsParentAlone) {
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_AS, &before), 0);
  const size_t used = keyed_number(read_file("/proc/self/status"), "VmSize:").value_or(0) * KiB;
  lower_limit(RLIMIT_AS, used + sizeof untouched / 2);
  in_child([] {
    EXPECT_EQ(+initialized, 41);
    initialized = 44;
  });
  ASSERT_EQ(setrlimit(RLIMIT_AS, &before), 0);
  EXPECT_EQ(+initialized, 41);
}

#endif

}  // namespace
}  // namespace transom::test
