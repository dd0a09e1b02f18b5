// Fence, quiet and signals, and progress while either side stays out of the library.
#include <sched.h>
#include <unistd.h>

#include <array>
#include <functional>

#include "api/spmd.h"

namespace transom::test {
namespace {

struct Delivery {
  uint8_t* dest;
  const uint8_t* source;
  size_t size;
  uint64_t* flag;  // must come to hold `round`, from round - 1
  uint64_t round;
  int pe;
};

// Each PE sends to the next, which checks the payload the moment that the flag changes.
void check_never_stale(const std::vector<size_t>& sizes,
                       const std::function<void(const Delivery&)>& send) {
  const Symmetric<uint8_t> payload(sizes.back());
  const Symmetric<uint64_t> flag;
  const Symmetric<uint64_t> checked;
  uint64_t round = 0;
  for (const size_t size : sizes) {
    for (int repeat = 0; repeat < scaled(size < 64 * KiB ? 20 : 2); ++repeat) {
      const Data data = pattern(size, ++round);
      send({payload.data(), data.data(), size, flag.data(), round, next_pe()});
      shmem_uint64_wait_until(flag.data(), SHMEM_CMP_EQ, round);
      EXPECT_TRUE(holds(payload.data(), data));
      shmem_uint64_p(checked.data(), round, previous_pe());
      shmem_uint64_wait_until(checked.data(), SHMEM_CMP_EQ, round);
      shmem_quiet();
    }
  }
}

TEST(Ordering, APutAfterAFenceNeverOvertakesThePayload) {
  check_never_stale(telling_sizes(), [](const Delivery& d) {
    shmem_putmem_nbi(d.dest, d.source, d.size, d.pe);
    shmem_fence();
    shmem_uint64_p(d.flag, d.round, d.pe);
  });
}

TEST(Ordering, AnAtomicAfterAFenceNeverOvertakesThePayload) {
  check_never_stale(telling_sizes(), [](const Delivery& d) {
    shmem_putmem(d.dest, d.source, d.size, d.pe);
    shmem_fence();
    shmem_uint64_atomic_inc(d.flag, d.pe);
  });
}

TEST(Ordering, ASignalNeverOvertakesItsPayload) {
  check_never_stale(telling_sizes(), [](const Delivery& d) {
    const auto put = d.round % 4 < 2 ? shmem_putmem_signal : shmem_putmem_signal_nbi;
    if (d.round % 2 == 0) return put(d.dest, d.source, d.size, d.flag, 1, SHMEM_SIGNAL_ADD, d.pe);
    put(d.dest, d.source, d.size, d.flag, d.round, SHMEM_SIGNAL_SET, d.pe);
  });
}

TEST(Ordering, AFenceHoldsInASessionOfATeamsContext) {
  const ReversedContext context(SHMEM_CTX_PRIVATE);
  check_never_stale(typical_sizes(), [&](const Delivery& d) {
    const int pe = ReversedContext::rank_of(d.pe);
    const shmem_ctx_session_config_t config{.total_ops = 2};
    shmem_ctx_session_start(context.get(), SHMEM_CTX_SESSION_BATCH, &config,
                            SHMEM_CTX_SESSION_TOTAL_OPS);
    shmem_ctx_session_start(context.get(), SHMEM_CTX_SESSION_BATCH, nullptr, 0);
    shmem_ctx_putmem(context.get(), d.dest, d.source, d.size, pe);
    shmem_ctx_fence(context.get());
    if (d.round % 2 == 0) {
      shmem_ctx_signal_add(context.get(), d.flag, 1, pe);
    } else {
      shmem_ctx_signal_set(context.get(), d.flag, d.round, pe);
    }
    shmem_ctx_session_stop(context.get());
  });
}

// A session is only a hint, so a program that works without one must work with it.
TEST(Ordering, AWaitInsideASessionDoesNotHoldBackWhatItAnswers) {
  shmem_ctx_session_start(SHMEM_CTX_DEFAULT, SHMEM_CTX_SESSION_BATCH, nullptr, 0);
  check_never_stale({8}, [](const Delivery& d) {
    shmem_putmem(d.dest, d.source, d.size, d.pe);
    shmem_fence();
    shmem_uint64_p(d.flag, d.round, d.pe);
  });
  shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
  shmem_ctx_session_stop(SHMEM_CTX_DEFAULT);
}

// A NIC and the target's CPU may execute the two widths.
template <class Word>
void check_fences_between_puts_and_atomics() {
  const Symmetric<Word> word;
  for (Word round = 1; round <= static_cast<Word>(scaled(1000)); ++round) {
    shmem_p(word.data(), 10 * round, next_pe());
    shmem_fence();
    shmem_atomic_add(word.data(), 1, next_pe());
    shmem_fence();
    ASSERT_EQ(shmem_atomic_fetch_xor(word.data(), 1, next_pe()), 10 * round + 1);
    shmem_atomic_set(word.data(), 3, next_pe());
    shmem_fence();
    shmem_p(word.data(), round, next_pe());
    shmem_quiet();
    ASSERT_EQ(shmem_g(word.data(), next_pe()), round);
  }
}

TEST(Ordering, FencesHoldBetweenPutsAndAtomicsBothWays) {
  check_fences_between_puts_and_atomics<uint32_t>();
  check_fences_between_puts_and_atomics<uint64_t>();
}

// The news travels on another context, and the payload is read by a third PE where there is one.
TEST(Ordering, EachKindOfQuietMakesAPutVisibleToEveryPe) {
  const ReversedContext context;
  shmem_ctx_t news = SHMEM_CTX_INVALID;
  ASSERT_EQ(shmem_ctx_create(0, &news), 0);
  const Symmetric<uint8_t> payload(typical_sizes().back());
  const Symmetric<uint64_t> flag;
  const int target = next_pe();
  const int rank = ReversedContext::rank_of(target);
  const std::array<std::function<void()>, 4> quiets{
      shmem_quiet, [&] { shmem_pe_quiet(&target, 1); }, [&] { shmem_ctx_quiet(context.get()); },
      [&] { shmem_ctx_pe_quiet(context.get(), &rank, 1); }};
  uint64_t round = 0;
  for (size_t kind = 0; kind < quiets.size(); ++kind) {
    for (const size_t size : typical_sizes()) {
      const Data data = pattern(size, ++round);
      shmem_ctx_putmem_nbi(kind < 2 ? SHMEM_CTX_DEFAULT : context.get(), payload.data(),
                           data.data(), size, kind < 2 ? target : rank);
      quiets[kind]();
      shmem_ctx_signal_set(news, flag.data(), round, (me() + 2) % pes());
      shmem_signal_wait_until(flag.data(), SHMEM_CMP_EQ, round);
      Data seen(size);
      shmem_ctx_getmem(news, seen.data(), payload.data(), size, previous_pe());
      EXPECT_TRUE(holds(seen.data(), data)) << "quiet " << kind;
      shmem_barrier_all();
    }
  }
  shmem_ctx_destroy(news);
}

void stay_outside_until(const uint64_t& flag, uint64_t value, bool sleeping) {
  while (__atomic_load_n(&flag, __ATOMIC_ACQUIRE) != value) {
    // Yielding keeps the test short where PEs share cores, and serves nobody.
    sleeping ? usleep(2000) : sched_yield();
  }
}

TEST(Progress, OperationsCompleteWhileTheirTargetComputesOrSleeps) {
  const Symmetric<uint8_t> payload(typical_sizes().back());
  const Symmetric<uint64_t> flag;
  const Symmetric<int> narrow;
  const Symmetric<long> wide;
  const int target = pes() - 1;
  int count = 0;
  for (const uint64_t round : {1, 2}) {
    if (me() == 0) {
      for (const size_t size : typical_sizes()) {
        const Data data = pattern(size, round);
        Data seen(size);
        shmem_putmem(payload.data(), data.data(), size, target);
        shmem_quiet();
        shmem_getmem(seen.data(), payload.data(), size, target);
        EXPECT_TRUE(holds(seen.data(), data));
        EXPECT_EQ(shmem_int_atomic_fetch_inc(narrow.data(), target), count);
        EXPECT_EQ(shmem_long_atomic_fetch_inc(wide.data(), target), count++);
      }
      shmem_uint64_p(flag.data(), round, target);
    }
    if (me() == target) stay_outside_until(flag[0], round, round == 2);
    shmem_barrier_all();
  }
}

TEST(Progress, ANonblockingPutArrivesWhileBothSidesStayOutside) {
  const Symmetric<uint8_t> payload(telling_sizes().back());
  const Symmetric<uint64_t> flag;
  const Symmetric<uint64_t> answer;
  std::vector<size_t> sizes = typical_sizes();
  sizes.push_back(telling_sizes().back());
  uint64_t round = 0;
  for (const size_t size : sizes) {
    const Data data = pattern(size, ++round);
    shmem_putmem_signal_nbi(payload.data(), data.data(), size, flag.data(), 1, SHMEM_SIGNAL_ADD,
                            next_pe());
    stay_outside_until(flag[0], round, true);
    EXPECT_TRUE(holds(payload.data(), data));
    shmem_uint64_p(answer.data(), round, previous_pe());
    stay_outside_until(answer[0], round, true);
    shmem_quiet();
  }
}

TEST(Progress, AWaiterNeverSeesHalfOfAWord) {
  constexpr uint64_t both_halves = 0x100000001;
  const Symmetric<uint64_t> word;
  const auto last = static_cast<uint64_t>(scaled(20'000));
  if (me() == 0) {
    for (uint64_t i = 1; i <= last; ++i) {
      shmem_uint64_p(word.data(), i * both_halves, pes() - 1);
      shmem_fence();
    }
  }
  for (uint64_t seen = 0; me() == pes() - 1 && seen != last * both_halves;) {
    seen = shmem_signal_wait_until(word.data(), SHMEM_CMP_GT, seen);
    ASSERT_EQ(seen % both_halves, 0);
  }
}

}  // namespace
}  // namespace transom::test
