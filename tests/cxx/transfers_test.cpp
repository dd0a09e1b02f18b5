// The generic names on types of the program's own, and the calls on spans.
#include <array>
#include <complex>
#include <shmemx.hpp>

#include "api/spmd.h"

namespace transom::test {
namespace {

// It has an odd size and no default constructor.
struct Odd {
  Odd(int pe, int index) : bytes{static_cast<char>(pe), static_cast<char>(index), 77} {}
  bool operator==(const Odd&) const = default;
  std::array<char, 3> bytes;
};

template <size_t count>
struct Words {
  Words(int pe, int index) {
    for (size_t i = 0; i < count; ++i) words[i] = -1 - (pe * 100 + index) * 10 - long(i);
  }
  bool operator==(const Words&) const = default;
  std::array<long, count> words;
};

using Triple = Words<3>;
using Indices = std::initializer_list<int>;
constexpr int gap = 99;

template <class Type>
Type element(int pe, int index) {
  return index == gap ? Type(gap, gap) : Type(pe, index);
}

template <class Type>
shmemx::vector<Type> numbered(int count) {
  shmemx::vector<Type> all(count, element<Type>(0, gap));
  for (int i = 0; i < count; ++i) all[i] = Type(me(), i);
  shmem_barrier_all();
  return all;
}

// Whether `all` starts with these elements of `pe`, and then has only gaps. It clears `all`.
template <class Type>
bool took(shmemx::vector<Type>& all, int pe, Indices indices) {
  shmem_barrier_all();
  bool same = true;
  for (size_t i = 0; i < all.size(); ++i) {
    same &= all[i] == element<Type>(pe, i < indices.size() ? indices.begin()[i] : gap);
    all[i] = element<Type>(0, gap);
  }
  shmem_barrier_all();
  return same;
}

// `ctx` is nothing, or a context in which `next` is the number of next_pe().
void transfer_with(int next, auto... ctx) {
  const auto source = numbered<Odd>(8);
  shmemx::vector<Odd> dest(8, element<Odd>(0, gap));
  shmemx::vector<uint64_t> signal(1);
  const auto sent = [&](Indices indices) {
    (shmem_ctx_quiet(ctx), ...);
    return took(dest, previous_pe(), indices);
  };
  const auto got = [&](Indices indices) {
    (shmem_ctx_quiet(ctx), ...);
    return took(dest, next_pe(), indices);
  };
  const auto to = std::span(dest).first(2);
  const auto from = std::span(source).subspan(3, 2);

  shmem_p(ctx..., &dest[1], {me(), 5}, next);
  EXPECT_TRUE(sent({gap, 5}));
  EXPECT_TRUE(shmem_g(ctx..., &source[6], next) == Odd(next_pe(), 6));
  shmemx::put(ctx..., to, from, next);
  EXPECT_TRUE(sent({3, 4}));
  shmemx::put_nbi(ctx..., to, from, next);
  EXPECT_TRUE(sent({3, 4}));
  shmemx::get(ctx..., to, from, next);
  EXPECT_TRUE(got({3, 4}));
  shmemx::get_nbi(ctx..., to, from, next);
  EXPECT_TRUE(got({3, 4}));
  shmemx::put_signal(ctx..., to, from, signal.data(), 5, SHMEM_SIGNAL_SET, next);
  EXPECT_TRUE(sent({3, 4}));
  shmemx::put_signal_nbi(ctx..., to, from, signal.data(), 2, SHMEM_SIGNAL_ADD, next);
  EXPECT_TRUE(sent({3, 4}));
  EXPECT_EQ(signal[0], 7U);
  shmem_iput(ctx..., dest.data(), source.data(), 2, 3, 3, next);
  EXPECT_TRUE(sent({0, gap, 3, gap, 6}));
  shmem_iget(ctx..., dest.data(), source.data(), 2, 3, 3, next);
  EXPECT_TRUE(got({0, gap, 3, gap, 6}));
  shmem_ibput(ctx..., dest.data(), source.data(), 3, 4, 2, 2, next);
  EXPECT_TRUE(sent({0, 1, gap, 4, 5}));
  shmem_ibget(ctx..., dest.data(), source.data(), 3, 4, 2, 2, next);
  EXPECT_TRUE(got({0, 1, gap, 4, 5}));
}

TEST(CxxTransfers, OnTheDefaultContext) { transfer_with(next_pe()); }

TEST(CxxTransfers, OnAContextWhoseNumbersRunBackwards) {
  const shmemx::context ctx(shmemx::team::split_strided(SHMEM_TEAM_WORLD, pes() - 1, -1, pes()));
  transfer_with(pes() - 1 - next_pe(), shmem_ctx_t{ctx});
}

TEST(CxxCollectives, MoveWholeElements) {
  const shmem_team_t all = SHMEM_TEAM_WORLD;
  const auto source = numbered<Triple>(2 * pes());
  const auto two = std::span(source).first(2);
  shmemx::vector<Triple> dest(source.size(), element<Triple>(0, gap));
  shmemx::request request;
  // Each PE has given two elements, from `first` on.
  const auto gathered = [&](int first) {
    request.wait();
    bool same = true;
    for (int i = 0; i < 2 * pes(); ++i) {
      same &= std::exchange(dest[i], element<Triple>(0, gap)) == Triple(i / 2, first + i % 2);
    }
    return same;
  };

  shmemx::broadcast(all, std::span(dest).first(2), two, pes() - 1);
  EXPECT_TRUE(took(dest, pes() - 1, {0, 1}));
  shmemx_broadcast_nb(all, dest.data(), source.data(), 2, pes() - 1, request.out());
  request.wait();
  EXPECT_TRUE(took(dest, pes() - 1, {0, 1}));
  shmem_collect(all, dest.data(), source.data(), 2);
  EXPECT_TRUE(gathered(0));
  shmemx_collect_nb(all, dest.data(), source.data(), 2, request.out());
  EXPECT_TRUE(gathered(0));
  shmemx::fcollect(all, dest, two);
  EXPECT_TRUE(gathered(0));
  shmemx_fcollect_nb(all, dest.data(), source.data(), 2, request.out());
  EXPECT_TRUE(gathered(0));
  shmemx::alltoall(all, dest, source);
  EXPECT_TRUE(gathered(2 * me()));
  shmemx_alltoall_nb(all, dest.data(), source.data(), 2, request.out());
  EXPECT_TRUE(gathered(2 * me()));
  shmem_alltoalls(all, dest.data(), source.data(), 1, 1, 2);
  EXPECT_TRUE(gathered(2 * me()));
}

template <class Type>
bool exchanges_with_strides(const auto& exchange) {
  const auto source = numbered<Type>(6 * pes());
  shmemx::vector<Type> dest(4 * pes(), element<Type>(0, gap));
  exchange(SHMEM_TEAM_WORLD, dest.data(), source.data(), 2, 3, 2);
  bool same = true;
  for (int i = 0; i < 4 * pes(); ++i) {
    same &= dest[i] == element<Type>(i / 4, i % 2 == 1 ? gap : 3 * (2 * me() + i / 2 % 2));
  }
  return same;
}

TEST(CxxCollectives, StridesCountElements) {
  const auto blocking = [](auto... arguments) { shmem_alltoalls(arguments...); };
  EXPECT_TRUE(exchanges_with_strides<Odd>(blocking));
  EXPECT_TRUE(exchanges_with_strides<Triple>(blocking));
  EXPECT_TRUE(exchanges_with_strides<Words<2>>(
      [](auto... arguments) { shmemx_alltoalls_nb(arguments..., shmemx::request().out()); }));
}

// Each PE has `value`, and the results are exact.
template <class Number>
void combine(const Number value) {
  const shmem_team_t all = SHMEM_TEAM_WORLD;
  const shmemx::vector<Number> source(2, value);
  shmemx::vector<Number> dest(2);
  const auto times = [&](int count) { return value * Number(count); };
  Number product = 1;
  for (int pe = 0; pe < pes(); ++pe) product *= value;
  shmemx::request request;
  const auto gave = [&](Number expected) {
    request.wait();
    return std::exchange(dest[1], -1) == expected;
  };

  shmemx::sum_reduce(all, dest, source);
  EXPECT_TRUE(gave(times(pes())));
  shmemx::prod_reduce(all, dest, source);
  EXPECT_TRUE(gave(product));
  shmemx::sum_inscan(all, dest, source);
  EXPECT_TRUE(gave(times(me() + 1)));
  shmemx::sum_exscan(all, dest, source);
  EXPECT_TRUE(gave(times(me())));
  shmemx_sum_reduce_nb(all, dest.data(), source.data(), 2, request.out());
  EXPECT_TRUE(gave(times(pes())));
  shmemx_prod_reduce_nb(all, dest.data(), source.data(), 2, request.out());
  EXPECT_TRUE(gave(product));
  shmemx_sum_inscan_nb(all, dest.data(), source.data(), 2, request.out());
  EXPECT_TRUE(gave(times(me() + 1)));
  shmemx_sum_exscan_nb(all, dest.data(), source.data(), 2, request.out());
  EXPECT_TRUE(gave(times(me())));
}

TEST(CxxCollectives, ComplexNumbers) {
  combine(std::complex<float>(1, 2));
  combine(std::complex<double>(2, -1));
  combine(std::complex<long double>(-1, 2));
}

TEST(CxxCollectives, OtherReductionsOfArrays) {
  static unsigned source[1], dest[1];
  source[0] = 2U << me() | 1;
  const unsigned all_bits = (2U << pes()) - 1;
  shmemx::min_reduce(SHMEM_TEAM_WORLD, dest, source);
  EXPECT_EQ(dest[0], 3U);
  shmemx::max_reduce(SHMEM_TEAM_WORLD, dest, source);
  EXPECT_EQ(dest[0], 1U << pes() | 1);
  shmemx::and_reduce(SHMEM_TEAM_WORLD, dest, source);
  EXPECT_EQ(dest[0], pes() == 1 ? 3U : 1U);
  shmemx::or_reduce(SHMEM_TEAM_WORLD, dest, source);
  EXPECT_EQ(dest[0], all_bits);
  source[0] |= me() < 2 ? 0 : 2;
  shmemx::xor_reduce(SHMEM_TEAM_WORLD, dest, source);
  EXPECT_EQ(dest[0], pes() % 2 == 0 ? all_bits - 1 : pes() == 1 ? all_bits : all_bits - 2);
}

}  // namespace
}  // namespace transom::test
