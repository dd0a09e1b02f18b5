// A seeded random program against a serial model. Each PE has a region of its own on every PE, and
// orders two operations only where they overlap, with the weakest call that the specification
// allows. --gtest_random_seed chooses another program.
#include <deque>
#include <random>

#include "api/spmd.h"

namespace transom::test {
namespace {

constexpr size_t region_size = 320 * KiB;

class RandomProgram {
 public:
  RandomProgram(uint8_t* region, unsigned seed)
      : region_(region), random_(seed), model_(static_cast<size_t>(pes()), Data(region_size)) {}

  void step() {
    const int pe = static_cast<int>(below(model_.size()));
    const size_t choice = below(100);
    if (choice < 40) return put(pe);
    if (choice < 60) return get(pe);
    if (choice < 78) return atomic<uint32_t>(pe);
    if (choice < 96) return atomic<uint64_t>(pe);
    if (choice < 99) return fence();
    quiet();
  }

  void check_all() {
    quiet();
    for (int pe = 0; pe < pes(); ++pe) {
      Data actual(region_size);
      shmem_getmem(actual.data(), region_, region_size, pe);
      EXPECT_TRUE(holds(actual.data(), model_of(pe))) << "on PE " << pe;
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

  size_t below(size_t limit) { return random_() % limit; }
  Data& model_of(int pe) { return model_[static_cast<size_t>(pe)]; }

  // Most are small and near the start, so that they collide.
  Range any_range(int pe) {
    const size_t kind = below(100);
    size_t longest = kind < 90 ? 64 : 5000;
    if (kind >= 98) longest = region_size - 256;
    return {pe, below(256), 1 + below(longest)};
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

  void put(int pe) {
    const Range range = any_range(pe);
    order(range, Use::write);
    Data data = pattern(range.size, random_());
    std::copy(data.begin(), data.end(), &model_of(pe)[range.start]);
    if (below(2) == 0) {
      const Loan& loan = loans_.emplace_back(Loan{data, data});
      shmem_putmem_nbi(region_ + range.start, loan.buffer.data(), range.size, pe);
    } else {
      shmem_putmem(region_ + range.start, data.data(), range.size, pe);
    }
  }

  Loan& loan_for(const Range& range) {
    const uint8_t* start = &model_of(range.pe)[range.start];
    return loans_.emplace_back(Loan{Data(range.size), Data(start, start + range.size)});
  }

  void get(int pe) {
    const Range range = any_range(pe);
    order(range, Use::read);
    Loan& loan = loan_for(range);
    if (below(2) == 0) {
      return shmem_getmem_nbi(loan.buffer.data(), region_ + range.start, range.size, pe);
    }
    shmem_getmem(loan.buffer.data(), region_ + range.start, range.size, pe);
    EXPECT_TRUE(holds(loan.buffer.data(), loan.expected));
    outstanding_.pop_back();
  }

  template <class Word>
  void atomic(int pe) {
    const Range range{pe, below(256 / sizeof(Word)) * sizeof(Word), sizeof(Word)};
    order(range, Use::write);
    auto* word = reinterpret_cast<Word*>(region_ + range.start);
    const auto old = load_unaligned<Word>(&model_of(pe)[range.start]);
    const auto value = static_cast<Word>(random_());
    Word now = value;
    switch (below(6)) {
      case 0: shmem_atomic_set(word, value, pe); break;
      case 1: EXPECT_EQ(shmem_atomic_compare_swap(word, old, value, pe), old); break;
      case 2:
        shmem_atomic_add(word, value, pe);
        now = old + value;
        break;
      case 3:
        shmem_atomic_xor(word, value, pe);
        now = old ^ value;
        break;
      case 4:
        EXPECT_EQ(shmem_atomic_fetch_or(word, value, pe), old);
        now = old | value;
        break;
      default:
        shmem_atomic_swap_nbi(reinterpret_cast<Word*>(loan_for(range).buffer.data()), word, value,
                              pe);
        // A fence does not order what it fetches.
        outstanding_.emplace_back(range, Use::read);
    }
    std::memcpy(&model_of(pe)[range.start], &now, sizeof now);
  }

  void fence() {
    shmem_fence();
    for (auto& [range, use] : outstanding_) {
      if (use == Use::write) use = Use::fenced_write;
    }
  }

  void quiet() {
    shmem_quiet();
    for (const Loan& loan : loans_) EXPECT_TRUE(holds(loan.buffer.data(), loan.expected));
    loans_.clear();
    outstanding_.clear();
  }

  uint8_t* region_;
  std::mt19937_64 random_;
  std::vector<Data> model_;
  std::vector<std::pair<Range, Use>> outstanding_;
  std::deque<Loan> loans_;
};

TEST(Random, AProgramOfPutsGetsAtomicsAndFencesMatchesASerialModel) {
  const Symmetric<uint8_t> regions(static_cast<size_t>(pes()) * region_size);
  const int seed = testing::GTEST_FLAG(random_seed);
  SCOPED_TRACE("seed " + std::to_string(seed));
  RandomProgram program(&regions[static_cast<size_t>(me()) * region_size],
                        static_cast<unsigned>(seed * 1000 + me()));
  const int steps = scaled(20'000);
  for (int step = 0; step < steps && !HasFailure(); ++step) program.step();
  program.check_all();
}

}  // namespace
}  // namespace transom::test
