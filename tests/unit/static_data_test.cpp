// This program's own variables. The library is linked into it statically; tests/job has the other
// ways to link.
#include "memory/static_data.h"

#include <gtest/gtest.h>

#include <array>
#include <future>
#include <thread>

#include "base/bytes.h"
#include "memory/private_globals.h"
#include "memory/program.h"
#include "runtime/wait_set.h"
#include "support/text_checks.h"

namespace transom::test {
namespace {

volatile int initialized = 41;
std::array<volatile char, MiB> untouched;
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

TEST(StaticData, AWaitDoesNotTrustAWordThatANeighbourIsWriting) {
  PendingPuts pending{};
  const std::array words{255, 1};
  const int zero = 0;
  const WaitSet set{
      words.data(), 2,           nullptr, &zero,
      false,        sizeof zero, true,    {.less = false, .equal = false, .greater = true},
      &pending};
  ASSERT_NE(pending.add(reinterpret_cast<uintptr_t>(words.data()), 1), nullptr);
  EXPECT_EQ(set.satisfied(0), std::nullopt);
  EXPECT_EQ(set.satisfied(1), 1U);
  pending.forget_writer(2);
  EXPECT_EQ(set.satisfied(0), std::nullopt);
  pending.forget_writer(1);
  EXPECT_EQ(set.satisfied(0), 255U);
}

// GoogleTest can fork.
TEST(StaticData, StaysPrivateInThisProgramAndSaysWhy) {
  EXPECT_EQ(static_data().ranges[0].descriptor, -1);
#ifdef SANITIZED
  EXPECT_TRUE(mentions(static_data().why_private, {"sanitizer"}));
#else
  EXPECT_TRUE(
      mentions(static_data().why_private, {"the executable calls", "TRANSOM_GLOBALS=shared"}));
#endif
}

TEST(Program, ThreadsOfAGivenNameAreNotItsOwn) {
  const bool was_alone = program_has_one_thread();
  std::promise<void> end;
  std::thread thread([ended = end.get_future()] { ended.wait(); });
  pthread_setname_np(thread.native_handle(), "cuda-EvtHandlr");
  EXPECT_FALSE(program_has_one_thread({"transom-"}));
  EXPECT_EQ(program_has_one_thread({"transom-", "cuda"}), was_alone);
  end.set_value();
  thread.join();
}

}  // namespace
}  // namespace transom::test
