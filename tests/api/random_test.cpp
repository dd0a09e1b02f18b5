// A seeded random program against a serial model. Each PE has a region of its own on every PE, and
// orders two operations only where they overlap, with the weakest call that the specification
// allows. --gtest_random_seed chooses another program.
#include <array>
#include <deque>
#include <functional>
#include <random>

#include "api/spmd.h"

namespace transom::test {
namespace {

// It plans many calls and then makes them one after another, so that they form streams. PEs are
// those of the context.
class RandomProgram {
 public:
  RandomProgram(shmem_ctx_t ctx, std::span<uint8_t> region, unsigned seed)
      : ctx_(ctx),
        region_(region),
        random_(seed),
        model_(static_cast<size_t>(pes()), Data(region.size())) {}

  void run(int steps) {
    constexpr int at_once = 100;
    for (int done = 0; done < steps && !testing::Test::HasFailure(); done += at_once) {
      collides_ = done / at_once % 2 == 1;
      const bool session = below(4) == 0;
      if (session) shmem_ctx_session_start(ctx_, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
      // Like requests in a row take the target's tight loop.
      const size_t favourite = below(2) == 0 ? below(96) : SIZE_MAX;
      for (int i = 0; i < at_once; ++i)
        step(favourite < 96 && below(8) != 0 ? favourite : below(100));
      make_calls();
      if (session) shmem_ctx_session_stop(ctx_);
    }
    quiet();
    make_calls();
    for (int pe = 0; pe < pes(); ++pe) {
      Data actual(region_.size());
      shmem_ctx_getmem(ctx_, actual.data(), region_.data(), region_.size(), pe);
      EXPECT_TRUE(holds(actual.data(), model_[static_cast<size_t>(pe)])) << "on PE " << pe;
    }
  }

 private:
  enum class Use : uint8_t { write, fenced_write, read };

  struct Range {
    int pe;
    size_t start;
    size_t size;
  };

  // A buffer that belongs to the library until the next quiet, and what it must then hold.
  struct Loan {
    Data buffer;
    Data expected;
  };

  void step(size_t choice) {
    const int pe = static_cast<int>(below(model_.size()));
    if (choice < 22) return put(pe);
    if (choice < 30) return put_signal(pe);
    if (choice < 46) return get(pe);
    if (choice < 50) return put_blocks(pe);
    if (choice < 52) return get_blocks(pe);
    if (choice < 74) return atomic<uint32_t>(pe, choice);
    if (choice < 96) return atomic<uint64_t>(pe, choice);
    if (choice < 99) return fence();
    if (collides_) quiet();
  }

  void make_calls() {
    for (const auto& call : calls_) call();
    calls_.clear();
    loans_.erase(loans_.begin(), loans_.begin() + static_cast<long>(std::exchange(returned_, 0)));
  }

  size_t below(size_t limit) { return random_() % limit; }
  uint8_t* modelled(const Range& range) {
    return &model_[static_cast<size_t>(range.pe)][range.start];
  }
  uint8_t* remote(const Range& range) const { return &region_[range.start]; }

  Range place(int pe, size_t size, size_t alignment = 1) {
    return {pe, below(collides_ ? 256 : region_.size() - size) / alignment * alignment, size};
  }

  Range any_range(int pe) {
    const size_t kind = below(collides_ ? 100 : 91);
    if (kind < 30) return place(pe, size_t{1} << below(5), 8);
    size_t longest = kind < 80 ? 64 : kind < 90 ? 300 : 5000;
    if (kind >= 98) longest = region_.size() - 256;
    return place(pe, 1 + below(longest));
  }

  void order(const Range& range, Use use) {
    bool needs_fence = false;
    bool needs_quiet = false;
    for (const auto& [other, other_use] : outstanding_) {
      if (other.pe != range.pe || other.start >= range.start + range.size ||
          range.start >= other.start + other.size) {
        continue;
      }
      needs_quiet |= (use == Use::read) != (other_use == Use::read);
      needs_fence |= other_use == Use::write;
    }
    if (needs_quiet) {
      quiet();
    } else if (needs_fence) {
      fence();
    }
    outstanding_.emplace_back(range, use);
  }

  const uint8_t* source_of(size_t size) {
    const Data data = pattern(size, random_());
    return loans_.emplace_back(Loan{data, data}).buffer.data();
  }

  Loan& loan_for(const Range& range) {
    const uint8_t* start = modelled(range);
    return loans_.emplace_back(Loan{Data(range.size), Data(start, start + range.size)});
  }

  void put(int pe) {
    const Range range = any_range(pe);
    order(range, Use::write);
    const uint8_t* data = source_of(range.size);
    std::memcpy(modelled(range), data, range.size);
    if (below(2) == 0) {
      calls_.emplace_back(
          [=, this] { shmem_ctx_putmem_nbi(ctx_, remote(range), data, range.size, pe); });
      return;
    }
    calls_.emplace_back([=, this, copy = Data(data, data + range.size)]() mutable {
      shmem_ctx_putmem(ctx_, remote(range), copy.data(), range.size, pe);
      std::memset(copy.data(), 0, copy.size());
    });
  }

  void put_signal(int pe) {
    const Range range = place(pe, 8 + below(40) * below(10), 8);  // the signal, and the data
    order(range, Use::write);
    const uint8_t* data = source_of(range.size);
    const int op = below(2) == 0 ? SHMEM_SIGNAL_SET : SHMEM_SIGNAL_ADD;
    const uint64_t value = random_() >> below(64);
    const uint64_t now =
        value + (op == SHMEM_SIGNAL_ADD ? load_unaligned<uint64_t>(modelled(range)) : 0);
    std::memcpy(modelled(range), data, range.size);
    std::memcpy(modelled(range), &now, sizeof now);
    auto* signal = reinterpret_cast<uint64_t*>(remote(range));
    const auto put = below(2) == 0 ? shmem_ctx_putmem_signal : shmem_ctx_putmem_signal_nbi;
    calls_.emplace_back([=, this] {
      if (range.size > 8)
        return put(ctx_, signal + 1, data + 8, range.size - 8, signal, value, op, pe);
      (op == SHMEM_SIGNAL_SET ? shmem_ctx_signal_set : shmem_ctx_signal_add)(ctx_, signal, value,
                                                                             pe);
    });
  }

  void get(int pe) {
    const Range range = any_range(pe);
    order(range, Use::read);
    Loan& loan = loan_for(range);
    const bool blocks = collides_ && below(2) == 0;
    calls_.emplace_back([=, this, &loan] {
      (blocks ? shmem_ctx_getmem : shmem_ctx_getmem_nbi)(ctx_, loan.buffer.data(), remote(range),
                                                         range.size, pe);
      EXPECT_TRUE(!blocks || holds(loan.buffer.data(), loan.expected));
    });
    if (blocks) outstanding_.pop_back();
  }

  struct Shape {
    size_t block;
    size_t count;
    size_t local_stride;
    size_t remote_stride;
  };

  Shape any_shape() {
    const size_t block = below(2) == 0 ? 8 : 1 + below(80);
    return {block, 1 + below(40), block + below(2) * below(9), block + below(20)};
  }

  void put_blocks(int pe) {
    const Shape shape = any_shape();
    const Range range = place(pe, shape.count * shape.remote_stride);
    order(range, Use::write);
    const uint8_t* data = source_of(shape.count * shape.local_stride);
    for (size_t i = 0; i < shape.count; ++i) {
      std::memcpy(modelled(range) + i * shape.remote_stride, data + i * shape.local_stride,
                  shape.block);
    }
    calls_.emplace_back([=, this] {
      shmem_ctx_uint8_ibput(ctx_, remote(range), data, static_cast<ptrdiff_t>(shape.remote_stride),
                            static_cast<ptrdiff_t>(shape.local_stride), shape.block, shape.count,
                            pe);
    });
  }

  void get_blocks(int pe) {
    const Shape shape = any_shape();
    const Range range = place(pe, shape.count * shape.remote_stride);
    order(range, Use::read);
    outstanding_.pop_back();
    Data expected(shape.count * shape.local_stride);
    for (size_t i = 0; i < shape.count; ++i) {
      std::memcpy(&expected[i * shape.local_stride], modelled(range) + i * shape.remote_stride,
                  shape.block);
    }
    calls_.emplace_back([=, this] {
      Data actual(expected.size());
      shmem_ctx_uint8_ibget(
          ctx_, actual.data(), remote(range), static_cast<ptrdiff_t>(shape.local_stride),
          static_cast<ptrdiff_t>(shape.remote_stride), shape.block, shape.count, pe);
      EXPECT_TRUE(holds(actual.data(), expected));
    });
  }

  template <class Word>
  void atomic(int pe, size_t choice) {
    const Range range = place(pe, sizeof(Word), sizeof(Word));
    order(range, Use::write);
    auto* word = reinterpret_cast<Word*>(remote(range));
    const auto old = load_unaligned<Word>(modelled(range));
    // Small ones of either sign have a form of their own.
    const auto value =
        static_cast<Word>(static_cast<int64_t>(random_()) >> (below(2) * (46 + below(18))));
    const auto plan = [&](Word now, auto call) {
      calls_.emplace_back(call);
      std::memcpy(modelled(range), &now, sizeof now);
    };
    const auto fetched = [&] {
      outstanding_.emplace_back(range, Use::read);  // a fence does not order what it fetches
      return reinterpret_cast<Word*>(loan_for(range).buffer.data());
    };
    shmem_ctx_t ctx = ctx_;
    switch (collides_ ? below(14) : choice % 11) {
      case 0: return plan(value, [=] { shmem_atomic_set(ctx, word, value, pe); });
      case 1: return plan(old + 1, [=] { shmem_atomic_inc(ctx, word, pe); });
      case 2: return plan(old + value, [=] { shmem_atomic_add(ctx, word, value, pe); });
      case 3: return plan(old ^ value, [=] { shmem_atomic_xor(ctx, word, value, pe); });
      case 4: return plan(old & value, [=] { shmem_atomic_and(ctx, word, value, pe); });
      case 5: return plan(old | value, [=] { shmem_atomic_or(ctx, word, value, pe); });
      case 6: return plan(value, [=] { shmem_p(ctx, word, value, pe); });
      case 7:
        return plan(value,
                    [=, to = fetched()] { shmem_atomic_swap_nbi(ctx, to, word, value, pe); });
      case 12:
        return plan(old ^ value,
                    [=, to = fetched()] { shmem_atomic_fetch_xor_nbi(ctx, to, word, value, pe); });
      case 8: return plan(old, [=, to = fetched()] { shmem_atomic_fetch_nbi(ctx, to, word, pe); });
      case 9:
        return plan(old + value,
                    [=, to = fetched()] { shmem_atomic_fetch_add_nbi(ctx, to, word, value, pe); });
      case 10:
        return plan(value % 2 == 0 ? value : old, [=, to = fetched()] {
          shmem_atomic_compare_swap_nbi(ctx, to, word, static_cast<Word>(old + value % 2), value,
                                        pe);
        });
      case 11:
        return plan(value,
                    [=] { EXPECT_EQ(shmem_atomic_compare_swap(ctx, word, old, value, pe), old); });
      default:
        plan(old | value, [=] { EXPECT_EQ(shmem_atomic_fetch_or(ctx, word, value, pe), old); });
    }
  }

  void fence() {
    calls_.emplace_back([this] { shmem_ctx_fence(ctx_); });
    for (auto& [range, use] : outstanding_) {
      if (use == Use::write) use = Use::fenced_write;
    }
  }

  void quiet() {
    calls_.emplace_back([this, first = returned_, end = loans_.size(), by_pe = below(4) == 0] {
      for (int pe = 0; by_pe && pe < pes(); ++pe) shmem_ctx_pe_quiet(ctx_, &pe, 1);
      if (!by_pe) shmem_ctx_quiet(ctx_);
      for (size_t i = first; i < end; ++i)
        EXPECT_TRUE(holds(loans_[i].buffer.data(), loans_[i].expected));
    });
    returned_ = loans_.size();
    outstanding_.clear();
  }

  shmem_ctx_t ctx_;
  std::span<uint8_t> region_;
  std::mt19937_64 random_;
  std::vector<Data> model_;
  bool collides_ = false;  // most ranges are near the start
  std::vector<std::function<void()>> calls_;
  std::vector<std::pair<Range, Use>> outstanding_;
  std::deque<Loan> loans_;
  size_t returned_ = 0;  // of those, by a planned quiet
};

void run_program(shmem_ctx_t ctx, uint8_t* regions, size_t region_size) {
  const int seed = testing::GTEST_FLAG(random_seed);
  SCOPED_TRACE("seed " + std::to_string(seed));
  RandomProgram(ctx, {regions + static_cast<size_t>(me()) * region_size, region_size},
                static_cast<unsigned>(seed * 1000 + me()))
      .run(scaled(10'000));
}

constexpr size_t heap_region = 320 * KiB;

TEST(Random, AProgramOfEveryOperationMatchesASerialModel) {
  const Symmetric<uint8_t> regions(static_cast<size_t>(pes()) * heap_region);
  run_program(SHMEM_CTX_DEFAULT, regions.data(), heap_region);
}

TEST(Random, AndOnAPrivateContext) {
  const Symmetric<uint8_t> regions(static_cast<size_t>(pes()) * heap_region);
  const ReversedContext ctx(SHMEM_CTX_PRIVATE);
  run_program(ctx.get(), regions.data(), heap_region);
}

TEST(Random, AndInGlobalVariables) {
  alignas(8) static std::array<uint8_t, 256 * KiB> regions;
  regions = {};
  const ReversedContext ctx(SHMEM_CTX_PRIVATE);
  shmem_barrier_all();
  run_program(ctx.get(), regions.data(), regions.size() / static_cast<size_t>(pes()) / 8 * 8);
}

}  // namespace
}  // namespace transom::test
