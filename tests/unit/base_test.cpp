#include <array>
#include <numeric>
#include <thread>

#include "base/atomic.h"
#include "base/bytes.h"
#include "base/counters.h"
#include "base/words.h"
#include "support/text_checks.h"

namespace transom::test {
namespace {

TEST(Text, JoinsPartsOfEveryKind) {
  const void* nothing = nullptr;
  EXPECT_EQ(
      concat("PE ", -3, std::string(" has "), UINT64_MAX, " at ", nothing, ": ", Errno{ENOENT}),
      "PE -3 has 18446744073709551615 at NULL: No such file or directory");
  EXPECT_EQ(error_of([] { fail("cannot pin ", Bytes{512 * MiB}); }), "cannot pin 512 MiB");
}

TEST(Text, PrintsSizesAsPeopleSayThem) {
  for (const auto& [count, text] :
       std::initializer_list<std::pair<uint64_t, const char*>>{{0, "0 bytes"},
                                                               {1, "1 byte"},
                                                               {1023, "1023 bytes"},
                                                               {KiB, "1 KiB"},
                                                               {3 * GiB / 2, "1.5 GiB"},
                                                               {MiB + 1, "1.0 MiB"},
                                                               {UINT64_MAX, "16.0 EiB"}}) {
    EXPECT_EQ(concat(Bytes{count}), text);
  }
}

TEST(Words, SplitTrimAndCompare) {
  EXPECT_EQ(split(",a, b,,c ", ", "), (std::vector<std::string_view>{"a", "b", "c"}));
  EXPECT_TRUE(split("", ",").empty());
  EXPECT_EQ(trim(" \ta b\r\n"), "a b");
  EXPECT_EQ(trim("  "), "");
  EXPECT_EQ(lower_case("On-Demand_1"), "on-demand_1");
  EXPECT_EQ(edit_distance("kitten", "sitting"), 3U);
  EXPECT_EQ(edit_distance("stats", "stast"), 1U);
  EXPECT_EQ(edit_distance("", "abc"), 3U);
}

TEST(Atomic, EachOperationAtEachWidthTouchesOnlyItsWord) {
  struct Case {
    AtomicOp op;
    uint64_t compare;
    uint32_t result;
  };
  for (const Case& each : {Case{AtomicOp::fetch, 0, 12},
                           {AtomicOp::swap, 0, 10},
                           {AtomicOp::compare_swap, 12, 10},
                           {AtomicOp::compare_swap, 11, 12},
                           {AtomicOp::add, 0, 22},
                           {AtomicOp::bit_and, 0, 8},
                           {AtomicOp::bit_or, 0, 14},
                           {AtomicOp::bit_xor, 0, 6}}) {
    std::array<uint32_t, 2> narrow{12, 99};
    std::array<uint32_t, 2> narrow_old{0, 99};
    execute({each.op, 4, 10, each.compare}, narrow.data(), narrow_old.data());
    EXPECT_EQ(narrow, (std::array<uint32_t, 2>{each.result, 99}));
    EXPECT_EQ(narrow_old, (std::array<uint32_t, 2>{12, 99}));

    uint64_t wide = uint64_t{12} << 32;
    uint64_t wide_old = 0;
    execute({each.op, 8, uint64_t{10} << 32, each.compare << 32}, &wide, &wide_old);
    EXPECT_EQ(wide, uint64_t{each.result} << 32);
    EXPECT_EQ(wide_old, uint64_t{12} << 32);
  }
}

TEST(Atomic, ThreadsLoseNoAddition) {
  uint64_t word = 0;
  const auto add = [&] {
    for (int i = 0; i < 100000; ++i) execute({AtomicOp::add, 8, 1}, &word, nullptr);
  };
  std::thread other(add);
  add();
  other.join();
  EXPECT_EQ(word, 200000U);
}

TEST(Bytes, CopiesAreExactAtEverySizeAndAlignment) {
  alignas(8) std::array<uint8_t, 32> source{};
  std::iota(source.begin(), source.end(), 1);
  for (size_t size = 0; size <= 17; ++size) {
    for (size_t offset = 0; offset < 8; ++offset) {
      alignas(8) std::array<uint8_t, 32> expected{};
      alignas(8) auto stored = expected;
      alignas(8) auto loaded = expected;
      std::copy_n(&source[offset], size, &expected[offset]);
      store_bytes(&stored[offset], &source[offset], size);
      load_bytes(&loaded[offset], &source[offset], size);
      EXPECT_EQ(stored, expected) << size << " at " << offset;
      EXPECT_EQ(loaded, expected) << size << " at " << offset;
    }
  }
}

TEST(Counters, CountOnlyWhenEnabled) {
  Counters on(true);
  Counters off(false);
  on.add(Counter::tcp_bytes, 7);
  off.add(Counter::tcp_bytes, 7);
  EXPECT_TRUE(mentions(on.line(), {"verbs_bytes=0 work_requests=0 ", " tcp_bytes=7 "}));
  EXPECT_EQ(off[Counter::tcp_bytes], 0U);
}

}  // namespace
}  // namespace transom::test
