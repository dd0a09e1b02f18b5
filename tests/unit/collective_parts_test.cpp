#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "collective/kernels.h"
#include "collective/layout.h"
#include "collective/members.h"
#include "config.h"

namespace transom {
namespace {

using Pes = std::vector<int>;

Pes pes_of(const Members& members) {
  Pes pes;
  for (int rank = 0; rank < members.size(); ++rank) {
    pes.push_back(members.world_pe(rank));
    EXPECT_EQ(members.rank_of(pes.back()), rank);
  }
  return pes;
}

TEST(Members, SubsetsOfAnIrregularSetKeepItsOrder) {
  const Pes table{1, 2, 6, 7, 11};
  const Members reversed = Members(table).subset({4, -1, 5});
  EXPECT_EQ(pes_of(reversed), (Pes{11, 7, 6, 2, 1}));
  const Members some = reversed.subset({1, 2, 2});
  EXPECT_EQ(pes_of(some), (Pes{7, 2}));
  for (const int outsider : {-1, 0, 1, 3, 6, 11, 12}) EXPECT_EQ(some.rank_of(outsider), -1);
}

TEST(Layout, HostsAreNumberedAndLedByTheirFirstMembers) {
  const Pes hosts{0, 1, 0, 3, 1, 0, 0};
  const Layout layout(Members(Triplet{4, -1, 5}), hosts, 0);
  const auto listed = [](std::span<const int> pes) { return Pes(pes.begin(), pes.end()); };
  EXPECT_EQ(listed(layout.leaders().pes), (Pes{4, 3, 2}));
  EXPECT_EQ(listed(layout.locals().pes), (Pes{2, 0}));
  EXPECT_EQ(listed(layout.run().pes), (Pes{0}));
  EXPECT_EQ(layout.leaders().own, 2);
  EXPECT_EQ(layout.locals().own, 1);
  EXPECT_EQ(layout.most_on_a_host(), 2);
  EXPECT_EQ(listed(Placement(Members(Triplet{4, -1, 5}), hosts).ranks()), (Pes{0, 3, 1, 2, 4}));
}

TEST(Layout, RunsAreStretchesOfRanksOnOneHost) {
  const Pes hosts{0, 0, 2, 0, 0, 0, 2, 2};
  const Layout layout(Members(Triplet{0, 1, 8}), hosts, 4);
  EXPECT_EQ(Pes(layout.run().pes.begin(), layout.run().pes.end()), (Pes{3, 4, 5}));
  EXPECT_EQ(layout.run().own, 1);
  EXPECT_EQ(layout.runs(), 4);
  EXPECT_EQ(layout.one_of_each_run(true), (Pes{0, 2, 3, 6}));
  EXPECT_EQ(layout.one_of_each_run(false), (Pes{1, 2, 5, 7}));
}

// The API suite checks the best kernels' values. This ties the others to them, and checks that a
// kernel keeps within its arrays at every length and alignment.
TEST(Kernels, AllGiveTheBitsOfSingleElements) {
  constexpr size_t longest = 160;
  std::array<std::byte, longest + 4> left{};
  std::array<std::byte, longest + 4> right{};
  // No byte has both of its highest exponent bits set, so no operand is a NaN.
  for (size_t i = 0; i < left.size(); ++i) {
    left[i] = static_cast<std::byte>(i * 37 & 0xbf);
    right[i] = static_cast<std::byte>((i * i + 91) & 0xbf);
  }
  size_t kernels = 0;
  for (int op = 0; op <= static_cast<int>(ReduceOp::prod); ++op) {
    for (size_t element = 0; element < element_count; ++element) {
      const Operation operation{static_cast<ReduceOp>(op), static_cast<Element>(element)};
      const Combine best = kernel_for(operation);
      if (best == nullptr) continue;
      ++kernels;
      const size_t width = width_of(operation.element);
      std::array<std::byte, longest + 4> expected{};
      for (size_t size = width; size <= longest; size += width) {
        const size_t last = size - width;
        best(&expected[last + 1], &left[last + 2], &right[last + 3], width);
        for (const Combine kernel : {best, kernel_for(operation, Vectors::narrow)}) {
          std::array<std::byte, longest + 4> got{};
          kernel(&got[1], &left[2], &right[3], size);
          ASSERT_EQ(got, expected) << "operation " << op << " on " << size << " B of " << element;
        }
      }
    }
  }
  EXPECT_EQ(kernels, 3 * 8 + 2 * 11 + 2 * 14);
}

// The zeros compare equal, so the left one is kept. Some instructions for max and min order them.
TEST(Kernels, MaxAndMinKeepTheLeftOfTwoZeros) {
  for (const ReduceOp op : {ReduceOp::max, ReduceOp::min}) {
    for (const Vectors vectors : {Vectors::narrow, best_vectors()}) {
      for (const double zero : {0.0, -0.0}) {
        std::vector<double> left(19, zero);
        const std::vector<double> right(left.size(), -zero);
        auto* out = reinterpret_cast<std::byte*>(left.data());
        kernel_for({op, Element::real64}, vectors)(
            out, out, reinterpret_cast<const std::byte*>(right.data()), left.size() * sizeof zero);
        for (const double result : left) ASSERT_EQ(std::signbit(result), std::signbit(zero));
      }
    }
  }
}

#if defined(__aarch64__) && defined(TRANSOM_HAVE_SVE)
TEST(Kernels, SveIsChosenWhereItIsWiderThanNeon) {
  const int length = prctl(PR_SVE_GET_VL);  // fails without SVE
  const bool is_wider = length >= 0 && (length & PR_SVE_VL_LEN_MASK) > 16;
  EXPECT_EQ(best_vectors(), is_wider ? Vectors::wide : Vectors::narrow);
}
#endif

// `odd_nan` has another sign and payload than the NaN that must come out.
template <class Real>
void expect_one_nan(Element element, Real odd_nan) {
  using Reals = std::array<Real, 22>;  // several vectors, and a tail
  const auto all = [](Real value) {
    Reals reals;
    reals.fill(value);
    return reals;
  };
  const auto bytes = [](auto& reals) { return reinterpret_cast<std::byte*>(reals.data()); };
  const Real nan = std::numeric_limits<Real>::quiet_NaN();
  const size_t value_bytes = std::numeric_limits<Real>::digits == 64 ? 10 : sizeof(Real);
  for (const ReduceOp op : {ReduceOp::max, ReduceOp::min, ReduceOp::sum, ReduceOp::prod}) {
    for (const Vectors vectors : {Vectors::narrow, best_vectors()}) {
      const Combine kernel = kernel_for({op, element}, vectors);
      if (kernel == nullptr) continue;
      for (auto [left, right] : {std::pair(all(odd_nan), all(2)),
                                 {all(2), all(odd_nan)},
                                 {all(odd_nan), all(nan)},
                                 {all(nan), all(odd_nan)}}) {
        kernel(bytes(left), bytes(left), bytes(right), sizeof left);
        for (const Real& result : left) {
          // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the bits are what must agree
          ASSERT_EQ(std::memcmp(&result, &nan, value_bytes), 0) << static_cast<int>(op);
        }
      }
    }
  }
}

TEST(Kernels, ANanOnEitherSideGivesTheSameBits) {
  expect_one_nan(Element::real32, -std::nanf("5"));
  expect_one_nan(Element::real64, -std::nan("5"));
  expect_one_nan(Element::long_real, -std::nanl("5"));
  expect_one_nan(Element::complex32, -std::nanf("5"));
  expect_one_nan(Element::complex64, -std::nan("5"));
  expect_one_nan(Element::long_complex, -std::nanl("5"));
}

}  // namespace
}  // namespace transom
