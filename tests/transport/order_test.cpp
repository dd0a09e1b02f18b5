// Fences, signals and atomics, within a route and between routes.
#include <algorithm>
#include <random>

#include "transport/contract.h"

namespace transom::test {
namespace {

constexpr size_t flag = 0;
constexpr size_t payload = 64;

using Raise = void (*)(Context&, std::span<const std::byte> data, uint64_t round);

void put_and_fence(Context& context, std::span<const std::byte> data) {
  context.put(in_heap(payload), data.data(), data.size(), 1, Mode::nonblocking);
  context.fence();
}

template <uint8_t width>
void flag_by_atomic(Context& context, std::span<const std::byte> data, uint64_t /*round*/) {
  put_and_fence(context, data);
  context.atomic(in_heap(flag), {AtomicOp::add, width, 1}, nullptr, 1, Mode::blocking);
}

void flag_by_put(Context& context, std::span<const std::byte> data, uint64_t round) {
  put_and_fence(context, data);
  context.put(in_heap(flag), &round, sizeof round, 1, Mode::blocking);
}

template <SignalOp op>
void flag_by_signal(Context& context, std::span<const std::byte> data, uint64_t round) {
  const Signal signal{in_heap(flag), op == SignalOp::add ? 1 : round, op};
  context.put_signal(in_heap(payload), data.data(), data.size(), signal, 1, Mode::nonblocking);
}

// Neither PE is in the library while the flag is awaited, so this shows progress too.
TEST_P(Contract, AFlagNeverOvertakesItsPayload) {
  Job job = start(2);
  uint64_t round = 0;
  for (const Raise raise : {flag_by_put, flag_by_atomic<8>, flag_by_atomic<4>,
                            flag_by_signal<SignalOp::set>, flag_by_signal<SignalOp::add>}) {
    for (const size_t size : typical_sizes()) {
      const std::vector<std::byte> data = pattern(size, ++round);
      raise(job[0].context(), data, round);
      ASSERT_TRUE(eventually([&] { return job[1].word(flag) == round; })) << "round " << round;
      ASSERT_TRUE(same(job[1].heap(payload, size), data)) << "round " << round;
      job[0].context().quiet();
    }
  }
  job.finish();
}

TEST_P(Contract, SmallPutsArriveWithNoFurtherCall) {
  Job job = start(2);
  constexpr uint64_t puts = 40;
  for (uint64_t i = 1; i <= puts; ++i)
    job[0].context().put(in_heap(8 * i), &i, 8, 1, Mode::blocking);
  for (uint64_t i = 1; i <= puts; ++i) {
    ASSERT_TRUE(eventually([&] { return job[1].word(8 * i) == i; })) << i;
  }
  job.finish();
}

uint64_t model_atomic(std::span<std::byte> model, size_t offset, const Atomic& atomic) {
  uint64_t old = 0;
  std::memcpy(&old, &model[offset], atomic.width);
  uint64_t value = old;
  switch (atomic.op) {
    case AtomicOp::fetch: break;
    case AtomicOp::swap: value = atomic.operand; break;
    case AtomicOp::compare_swap: value = old == atomic.compare ? atomic.operand : old; break;
    case AtomicOp::add: value += atomic.operand; break;
    case AtomicOp::bit_and: value &= atomic.operand; break;
    case AtomicOp::bit_or: value |= atomic.operand; break;
    case AtomicOp::bit_xor: value ^= atomic.operand; break;
  }
  std::memcpy(&model[offset], &value, atomic.width);
  return old;
}

// Every operation overlaps the first words, and only a fence stands between one and the next.
class RandomProgram {
 public:
  RandomProgram(Context& context, std::vector<size_t> sizes)
      : context_(context), sizes_(std::move(sizes)), model_(sizes_.back() + 32) {}

  void step() {
    const size_t size = sizes_[random_() % sizes_.size()];
    const size_t offset = random_() % 32;
    const Mode mode = random_() % 2 == 0 ? Mode::blocking : Mode::nonblocking;
    const auto choice = random_() % 10;
    if (choice < 4) {
      put(offset, size, mode);
    } else if (choice < 9) {
      atomic(offset, mode);
    } else {
      get(offset, size);
    }
    context_.fence();
  }

  void check(std::span<const std::byte> heap) {
    context_.quiet();
    EXPECT_TRUE(same(heap.first(model_.size()), model_));
    for (const auto& [fetched, wanted] : fetches_) EXPECT_EQ(fetched, wanted);
    fetches_.clear();
    sources_.clear();
  }

 private:
  void put(size_t offset, size_t size, Mode mode) {
    const auto& source = sources_.emplace_back(pattern(size, random_()));
    std::copy(source.begin(), source.end(), &model_[offset]);
    context_.put(in_heap(offset), source.data(), size, 1, mode);
  }

  // A fence does not order gets, so this one follows a quiet.
  void get(size_t offset, size_t size) {
    std::vector<std::byte> fetched(size);
    context_.quiet(1);
    context_.get(fetched.data(), in_heap(offset), size, 1, Mode::blocking);
    EXPECT_TRUE(same(fetched, std::span(model_).subspan(offset, size)));
  }

  void atomic(size_t offset, Mode mode) {
    const uint8_t width = random_() % 2 == 0 ? 4 : 8;
    offset -= offset % width;
    Atomic atomic{static_cast<AtomicOp>(random_() % 7), width, random_() >> (64 - 8 * width)};
    if (random_() % 2 == 0) std::memcpy(&atomic.compare, &model_[offset], width);
    const uint64_t old = model_atomic(model_, offset, atomic);
    const bool fetches = atomic.op == AtomicOp::fetch || random_() % 2 == 0;
    // A fence does not order a nonblocking fetch either.
    if (atomic.op == AtomicOp::fetch) mode = Mode::blocking;
    void* result = fetches ? &fetches_.emplace_back(0, old).first : nullptr;
    context_.atomic(in_heap(offset), atomic, result, 1, mode);
  }

  Context& context_;
  std::vector<size_t> sizes_;
  std::vector<std::byte> model_;
  std::mt19937_64 random_{1 + static_cast<uint64_t>(GTEST_FLAG_GET(random_seed))};
  std::deque<std::vector<std::byte>> sources_;
  std::deque<std::pair<uint64_t, uint64_t>> fetches_;
};

TEST_P(Contract, FencedOperationsMatchASerialModel) {
  Job job = start(2);
  RandomProgram program(job[0].context(), typical_sizes());
  for (int round = 0; round < 20 && !HasFailure(); ++round) {
    const bool batch = round % 4 == 3;
    if (batch) job[0].context().start_session();
    for (int i = 0; i < 10; ++i) program.step();
    program.check(job[1].heap(0, 2 * large()));
    if (batch) job[0].context().stop_session();
  }
  job.finish();
}

TEST_P(Contract, TheOwnerAndItsPeersUpdateOneWord) {
  constexpr size_t rounds = 30;
  Job job = start(3);
  std::vector<uint64_t> wide(3 * rounds);
  std::vector<uint32_t> narrow(3 * rounds);
  job.on_all([&](Pe& pe) {
    const auto first = static_cast<size_t>(pe.number()) * rounds;
    for (size_t i = first; i < first + rounds; ++i) {
      const Mode mode = i % 3 == 0 ? Mode::blocking : Mode::nonblocking;
      pe.context().atomic(in_heap(0), {AtomicOp::add, 8, 1}, &wide[i], 1, mode);
      pe.context().atomic(in_heap(8), {AtomicOp::add, 4, 1}, &narrow[i], 1, mode);
      pe.context().atomic(in_heap(16), {AtomicOp::bit_xor, 8, i * i * i}, nullptr, 1, mode);
      pe.context().put_signal(in_heap(0), nullptr, 0, {in_heap(24), 2, SignalOp::add}, 1, mode);
    }
    pe.context().quiet();
  });
  std::sort(wide.begin(), wide.end());
  std::sort(narrow.begin(), narrow.end());
  uint64_t mixed = 0;
  for (size_t i = 0; i < wide.size(); ++i) {
    ASSERT_EQ(wide[i], i);
    ASSERT_EQ(narrow[i], i);
    mixed ^= i * i * i;
  }
  EXPECT_EQ(job[1].word(16), mixed);
  EXPECT_EQ(job[1].word(24), 2 * wide.size());
  job.finish();
}

// Each worker puts to one half of its part of every other PE's heap, and gets the other half.
void flood(Job& job, Pe& pe, Context& context, size_t worker, size_t half) {
  const size_t base = worker * 2 * half;
  const std::vector<std::byte> source = pattern(half, worker);
  std::vector<std::vector<std::byte>> fetched(static_cast<size_t>(job.pes()), source);
  for (size_t done = 0, size = 1; done < half; done += size) {
    size = std::min(half - done, done < 400 ? 8 : 2 * done);
    for (int peer = 0; peer < job.pes(); ++peer) {
      if (peer == pe.number()) continue;
      context.put(in_heap(base + done), &source[done], size, peer, Mode::nonblocking);
      context.get(&fetched[static_cast<size_t>(peer)][done], in_heap(base + half + done), size,
                  peer, Mode::nonblocking);
    }
  }
  context.quiet();
  for (int peer = 0; peer < job.pes(); ++peer) {
    if (peer == pe.number()) continue;
    EXPECT_TRUE(same(job[peer].heap(base, half), source));
    EXPECT_TRUE(same(fetched[static_cast<size_t>(peer)], job[peer].heap(base + half, half)));
  }
}

TEST_P(Contract, EveryPeFloodsEveryOther) {
  constexpr size_t half = 256 * KiB;
  Job job = start(3);
  job.on_all([&](Pe& pe) {
    fill(pe.heap(0, 6 * half), 100 + static_cast<uint64_t>(pe.number()));
    job.barrier();
    flood(job, pe, pe.context(), static_cast<size_t>(pe.number()), half);
  });
  job.finish();
}

TEST_P(Contract, ThreadsUseASharedContextAndTheirOwn) {
  constexpr size_t half = 128 * KiB;
  Job job = start(2);
  fill(job[1].heap(0, 8 * half), 100);
  auto shared = job[0].local().open_context(true);
  in_parallel(4, [&](int worker) {
    const auto own = worker < 2 ? nullptr : job[0].local().open_context(false);
    flood(job, job[0], own ? *own : *shared, static_cast<size_t>(worker), half);
  });
  shared.reset();
  job.finish();
}

}  // namespace
}  // namespace transom::test
