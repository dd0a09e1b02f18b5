// Long runs of small operations, which travel in batches wherever they are not mapped.
#include <thread>

#include "api/spmd.h"

namespace transom::test {
namespace {

class Streams : public testing::TestWithParam<long> {
 protected:
  Streams() { EXPECT_EQ(shmem_ctx_create(GetParam(), &ctx), 0); }
  ~Streams() override { shmem_ctx_destroy(ctx); }

  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
};

TEST_P(Streams, NoAddIsLostAmongThoseOfOtherRoutes) {
  constexpr int words = 5;
  const int rounds = scaled(5000);
  const Symmetric<long> table(words);
  for (int i = 0; i < rounds * words * pes(); ++i) {
    long* word = &table[static_cast<size_t>(i / pes() % words)];
    if (i % 1009 == 0) {
      shmem_ctx_long_atomic_fetch_add(ctx, word, me() + 1, i % pes());
    } else {
      shmem_ctx_long_atomic_add(ctx, word, me() + 1, i % pes());
    }
  }
  shmem_ctx_quiet(ctx);
  shmem_barrier_all();
  for (size_t i = 0; i < words; ++i) EXPECT_EQ(table[i], long{rounds} * pes() * (pes() + 1) / 2);
}

// Neither PE makes a call while it waits, so each batch must leave, and be applied, by itself.
TEST_P(Streams, AProgramMayPollWithPlainLoads) {
  constexpr size_t longest = 3000;
  const Symmetric<long> data(2 * longest);
  const Symmetric<long> flag;
  long step = 0;
  for (const size_t count : {size_t{1}, size_t{17}, longest, size_t{1}, size_t{40}, size_t{2}}) {
    for (int i = 0; i < scaled(10); ++i) {
      long* half = &data[++step % 2 * longest];
      for (size_t at = 0; at < count; ++at) shmem_ctx_long_p(ctx, &half[at], step, next_pe());
      shmem_ctx_fence(ctx);
      shmem_ctx_long_p(ctx, flag.data(), step, next_pe());
      while (__atomic_load_n(flag.data(), __ATOMIC_ACQUIRE) < step) std::this_thread::yield();
      EXPECT_EQ(std::count(half, half + count, step), static_cast<long>(count));
      if (pes() > 2) shmem_sync_all();  // or the PE before could be two steps ahead
    }
  }
}

TEST_P(Streams, ALoneStoreDoesNotOvertakeTheStreamBeforeIt) {
  const Symmetric<long> word;
  for (long round = 1; round <= scaled(100); ++round) {
    for (long i = 0; i < 100; ++i) shmem_ctx_long_p(ctx, word.data(), -1, next_pe());
    shmem_long_test(word.data(), SHMEM_CMP_EQ, 0);  // as a wait, it ends the stream
    shmem_ctx_long_p(ctx, word.data(), round, next_pe());
    shmem_ctx_quiet(ctx);
    EXPECT_EQ(shmem_ctx_long_g(ctx, word.data(), next_pe()), round);
  }
}

TEST_P(Streams, ResultsOutgrowEveryBufferAndWindow) {
  const auto count = static_cast<size_t>(scaled(200'000));
  const Symmetric<long> words(2);
  words[1] = me();
  shmem_barrier_all();
  std::vector<long> results(count, -1);
  for (size_t i = 0; i < count; ++i) {
    if (i < count / 2) {
      shmem_ctx_long_get_nbi(ctx, &results[i], &words[1], 1, next_pe());
    } else {
      shmem_ctx_long_atomic_fetch_inc_nbi(ctx, &results[i], words.data(), next_pe());
    }
  }
  shmem_ctx_quiet(ctx);
  const auto tickets = results.begin() + static_cast<long>(count / 2);
  EXPECT_EQ(std::count(results.begin(), tickets, next_pe()), tickets - results.begin());
  std::sort(tickets, results.end());
  EXPECT_EQ(*tickets, 0);
  EXPECT_EQ(std::adjacent_find(tickets, results.end(), [](long a, long b) { return b != a + 1; }),
            results.end());
}

INSTANTIATE_TEST_SUITE_P(On, Streams, testing::Values(0, SHMEM_CTX_PRIVATE),
                         [](const auto& each) { return each.param == 0 ? "shared" : "private"; });

// Over verbs the NIC executes its atomics, and the CPU those of the words around it.
TEST(Atomics, ACounterWithAHintIsABlockLikeAnyOther) {
  const long count = scaled(500);
  std::vector<long*> counters;
  for (int i = 0; i < 3; ++i) {
    counters.push_back(
        static_cast<long*>(shmem_malloc_with_hints(sizeof(long), SHMEM_MALLOC_ATOMICS_REMOTE)));
    *counters.back() = 0;
  }
  const Symmetric<long> plain;
  for (long i = 0; i < count; ++i) {
    for (long* word : {counters[0], counters[1], plain.data()}) shmem_long_atomic_inc(word, 0);
    shmem_long_atomic_fetch_inc(counters[2], 0);
  }
  shmem_barrier_all();
  counters[1] = static_cast<long*>(shmem_realloc(counters[1], 1000));
  counters.push_back(plain.data());
  for (long* word : counters) EXPECT_EQ(shmem_long_atomic_fetch(word, 0), count * pes());
  counters.pop_back();
  for (long* counter : counters) shmem_free(counter);
  void* again = shmem_malloc_with_hints(1, SHMEM_MALLOC_ATOMICS_REMOTE);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(again) % cache_line, 0U);
  shmem_free(again);
}

}  // namespace
}  // namespace transom::test
