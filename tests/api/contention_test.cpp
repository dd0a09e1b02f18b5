// Many PEs and threads on one word: atomics, signals, locks and waits.
#include <array>
#include <numeric>
#include <set>
#include <thread>

#include "api/spmd.h"

namespace transom::test {
namespace {

template <class Word>
Word global_word;

// Every way of adding 1 that tells what the word held.
template <class Word>
Word take_ticket(shmem_ctx_t ctx, Word* word, int pe, int way) {
  if (way % 4 == 0) return shmem_atomic_fetch_inc(ctx, word, pe);
  if (way % 4 == 1) return shmem_atomic_fetch_add(ctx, word, 1, pe);
  Word old = 0;
  if (way % 4 == 2) {
    shmem_atomic_fetch_inc_nbi(ctx, &old, word, pe);
    shmem_ctx_quiet(ctx);
    return old;
  }
  for (Word guess = shmem_atomic_fetch(ctx, word, pe);; guess = old) {
    old = shmem_atomic_compare_swap(ctx, word, guess, guess + 1, pe);
    if (old == guess) return old;
  }
}

// `tickets` holds this PE's; across the job they must be 0, 1, 2 and so on, once each.
template <class Word>
void check_distinct(const std::vector<Word>& tickets) {
  const size_t total = tickets.size() * static_cast<size_t>(pes());
  const Symmetric<Word> gathered(total);
  shmem_put(&gathered[tickets.size() * static_cast<size_t>(me())], tickets.data(), tickets.size(),
            0);
  shmem_barrier_all();
  if (me() != 0) return;
  std::sort(gathered.data(), gathered.data() + total);
  for (size_t i = 0; i < total; ++i) ASSERT_EQ(gathered[i], i);
}

template <class Word>
void check_tickets(Word* word) {
  const int owner = pes() - 1;
  *word = 0;
  shmem_barrier_all();
  std::vector<Word> tickets(static_cast<size_t>(scaled(2000)));
  int way = me();
  for (Word& ticket : tickets) ticket = take_ticket(SHMEM_CTX_DEFAULT, word, owner, ++way);
  check_distinct(tickets);
  EXPECT_EQ(shmem_atomic_fetch(word, owner), tickets.size() * static_cast<size_t>(pes()));
  shmem_barrier_all();
}

// On a lossy link, a get whose answer is lost has the NIC repeat all three.
TEST(Atomics, AFetchBehindAGetAndAPutHasItsValue) {
  const Symmetric<uint64_t> words(3);
  uint64_t unused = 0;
  for (uint64_t round = 0; round < 150; ++round) {
    shmem_uint64_get_nbi(&unused, &words[0], 1, next_pe());
    shmem_uint64_p(&words[1], round, next_pe());
    EXPECT_EQ(shmem_uint64_atomic_fetch_inc(&words[2], next_pe()), round);
    shmem_quiet();
  }
}

TEST(Atomics, TheOwnerAndEveryOtherPeDrawDistinctTickets) {
  const Symmetric<uint32_t> narrow;
  const Symmetric<uint64_t> wide;
  check_tickets(narrow.data());
  check_tickets(wide.data());
  check_tickets(&global_word<uint32_t>);
  check_tickets(&global_word<uint64_t>);
}

// The low half counts, while each PE flips a bit of the high half.
template <class Word>
void check_mixed_operations() {
  constexpr int half = 4 * sizeof(Word);
  const Symmetric<Word> word;
  const Word bit = me() < half ? Word{1} << (half + me()) : 0;
  const int rounds = std::min(scaled(500), 30'000 / pes());
  for (int round = 0; round < rounds; ++round) {
    shmem_atomic_inc(word.data(), 0);
    EXPECT_EQ(shmem_atomic_fetch_or(word.data(), bit, 0) & bit, 0);
    shmem_atomic_add(word.data(), 1, 0);
    if (round % 2 == 0) {
      EXPECT_EQ(shmem_atomic_fetch_xor(word.data(), bit, 0) & bit, bit);
    } else {
      shmem_atomic_and(word.data(), ~bit, 0);
      shmem_fence();
    }
  }
  shmem_barrier_all();
  EXPECT_EQ(shmem_atomic_fetch(word.data(), 0), 2 * rounds * pes());
}

TEST(Atomics, DifferentOperationsOnOneWordLoseNothing) {
  check_mixed_operations<uint32_t>();
  check_mixed_operations<uint64_t>();
}

TEST(Signals, AdditionsFromEveryPeAllCount) {
  const Symmetric<uint64_t> word;
  const Symmetric<int> slots(static_cast<size_t>(pes()));
  const int rounds = scaled(1000);
  for (int round = 1; round <= rounds; ++round) {
    shmem_signal_add(word.data(), 1, 0);
    shmem_int_put_signal(&slots[static_cast<size_t>(me())], &round, 1, word.data(), 2,
                         SHMEM_SIGNAL_ADD, 0);
    shmem_fence();
  }
  const uint64_t total = uint64_t{3} * static_cast<uint64_t>(rounds * pes());
  if (me() == 0) {
    while (shmem_signal_fetch(word.data()) < total) continue;
    EXPECT_EQ(std::count(slots.data(), slots.data() + pes(), rounds), pes());
  }
  shmem_barrier_all();
  EXPECT_EQ(shmem_signal_fetch(word.data()), me() == 0 ? total : 0);
  shmem_barrier_all();
  shmem_signal_set(word.data(), UINT64_MAX, next_pe());
  EXPECT_EQ(shmem_signal_wait_until(word.data(), SHMEM_CMP_GT, total), UINT64_MAX);
}

TEST(Threads, ShareTheDefaultContextAndUseTheirOwn) {
  constexpr size_t threads = 5;
  constexpr size_t slice = 2000;
  const auto rounds = static_cast<size_t>(scaled(300));
  const Symmetric<uint64_t> word;
  const Symmetric<uint8_t> there(threads * slice);
  shmem_ctx_t shared = SHMEM_CTX_INVALID;
  ASSERT_EQ(shmem_ctx_create(0, &shared), 0);
  std::vector<uint64_t> tickets(threads * rounds);

  const auto work = [&](size_t thread) {
    shmem_ctx_t ctx = thread < 2 ? SHMEM_CTX_DEFAULT : shared;
    for (size_t round = 0; round < rounds; ++round) {
      // The last thread's contexts come and go while the others work.
      const bool renews = thread == threads - 1 && round % 50 == 0;
      if (renews && round > 0) shmem_ctx_destroy(ctx);
      if (renews) {
        ASSERT_EQ(shmem_ctx_create(SHMEM_CTX_PRIVATE, &ctx), 0);
      }
      tickets[thread * rounds + round] =
          take_ticket(ctx, word.data(), 0, static_cast<int>(round % 3));
      const Data data = pattern(1 + round * 61 % slice, round + thread);
      Data seen(data.size());
      shmem_ctx_putmem(ctx, &there[thread * slice], data.data(), data.size(), next_pe());
      shmem_ctx_quiet(ctx);
      shmem_ctx_getmem(ctx, seen.data(), &there[thread * slice], seen.size(), next_pe());
      EXPECT_TRUE(holds(seen.data(), data));
    }
    if (thread == threads - 1) shmem_ctx_destroy(ctx);
  };
  std::vector<std::thread> workers;
  for (size_t thread = 0; thread < threads; ++thread) workers.emplace_back(work, thread);
  // One thread may be in collectives, and grow the heap, meanwhile.
  shmem_free(shmem_malloc(17 * MiB));
  for (std::thread& worker : workers) worker.join();
  shmem_ctx_destroy(shared);
  check_distinct(tickets);
}

TEST(Threads, OneThatWaitsDoesNotBlockTheOthers) {
  const Symmetric<long> flag;
  const Symmetric<long> ready;
  std::thread waiter([&] {
    shmem_long_atomic_set(ready.data(), 1, previous_pe());
    shmem_wait(flag.data(), 0);
    EXPECT_EQ(shmem_long_atomic_fetch(flag.data(), me()), previous_pe() + 1);
  });
  shmem_wait_until(ready.data(), SHMEM_CMP_EQ, 1);
  shmem_long_atomic_set(flag.data(), me() + 1, next_pe());
  waiter.join();
}

TEST(Locks, ProtectPlainGetsAndPuts) {
  static long global_lock;
  const Symmetric<long> heap_locks(2);
  const std::array locks{&global_lock, &heap_locks[0], &heap_locks[1]};
  const Symmetric<int> counts(locks.size());
  const int rounds = scaled(300);
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < locks.size(); ++i) {
      if ((round + me()) % 3 == 0) {
        while (shmem_test_lock(locks[i]) != 0) continue;
      } else {
        shmem_set_lock(locks[i]);
      }
      shmem_int_p(&counts[i], shmem_int_g(&counts[i], pes() - 1) + 1, pes() - 1);
      shmem_clear_lock(locks[i]);
    }
  }
  shmem_barrier_all();
  for (size_t i = 0; i < locks.size(); ++i) {
    EXPECT_EQ(shmem_int_g(&counts[i], pes() - 1), rounds * pes());
    EXPECT_EQ(*locks[i], 0);
  }
}

// Only the lock's own word tells that a PE has joined its queue.
bool is_last_in_queue(long* lock, int pe) {
  for (int home = 0; home < pes(); ++home) {
    if (shmem_int_atomic_fetch(reinterpret_cast<int*>(lock), home) == pe + 1) return true;
  }
  return false;
}

TEST(Locks, ServeWaitersInTheOrderOfTheirArrival) {
  const Symmetric<long> lock;
  const Symmetric<int> served;
  const int last = pes() - 1;
  if (me() == last) shmem_set_lock(lock.data());
  shmem_barrier_all();
  EXPECT_EQ(shmem_test_lock(lock.data()), 1);

  // The others arrive from the highest down, and the holder lets go once all have.
  while (!is_last_in_queue(lock.data(), next_pe())) std::this_thread::yield();
  if (me() != last) shmem_set_lock(lock.data());
  EXPECT_EQ(shmem_int_atomic_fetch_inc(served.data(), 0), last - me());
  shmem_clear_lock(lock.data());
}

TEST(Waits, RepeatedCallsReportEveryReadyIndex) {
  constexpr size_t count = 6;
  const Symmetric<int> words(count);
  const std::array<int, count> values{1, 1, 0, 1, 2, 1};
  std::copy(values.begin(), values.end(), words.data());
  std::set<size_t> waited;
  std::set<size_t> tested;
  // Calls on other sets in between must not bring the search back to the same place.
  for (int call = 0; call < 500; ++call) {
    waited.insert(shmem_int_wait_until_any(words.data(), count, nullptr, SHMEM_CMP_EQ, 1));
    EXPECT_EQ(shmem_int_test_any(words.data(), count, nullptr, SHMEM_CMP_EQ, 2), 4);
    tested.insert(shmem_int_test_any(words.data(), count, nullptr, SHMEM_CMP_GE, 1));
  }
  EXPECT_EQ(waited, (std::set<size_t>{0, 1, 3, 5}));
  EXPECT_EQ(tested, (std::set<size_t>{0, 1, 3, 4, 5}));
}

TEST(Waits, EveryFormSeesUpdatesFromAllPes) {
  const auto count = static_cast<size_t>(pes());
  const Symmetric<int> words(count);
  std::vector<size_t> indices(count);
  for (int form = 1; form <= 6; ++form) {
    for (int pe = 0; pe < pes(); ++pe) shmem_int_p(&words[static_cast<size_t>(me())], form, pe);
    std::vector<int> seen(count);
    while (std::count(seen.begin(), seen.end(), 0) > 0) {
      size_t found = count;
      std::iota(indices.begin(), indices.end(), 0);
      if (form == 1) {
        shmem_wait_until_all(words.data(), count, nullptr, SHMEM_CMP_EQ, form);
      } else if (form == 2) {
        found *=
            static_cast<size_t>(shmem_test_all(words.data(), count, nullptr, SHMEM_CMP_EQ, form));
      } else if (form <= 4) {
        const auto any = form == 3 ? shmem_int_wait_until_any : shmem_int_test_any;
        indices[0] = any(words.data(), count, seen.data(), SHMEM_CMP_EQ, form);
        found = indices[0] == SIZE_MAX ? 0 : 1;
      } else {
        const auto some = form == 5 ? shmem_int_wait_until_some : shmem_int_test_some;
        found = some(words.data(), count, indices.data(), seen.data(), SHMEM_CMP_EQ, form);
      }
      for (const size_t index : std::span(indices).first(found)) {
        EXPECT_EQ(words[index], form);
        EXPECT_EQ(++seen[index], 1);
      }
    }
    shmem_barrier_all();
  }
}

}  // namespace
}  // namespace transom::test
