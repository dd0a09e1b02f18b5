// Atomic operations. As in rma.h, the mapped route is inlined and the other routes are not.
#pragma once

#include <bit>

#include "api/batches.h"
#include "api/profiled.h"
#include "api/word.h"
#include "base/atomic.h"
#include "base/bytes.h"
#include "base/mode.h"
#include "runtime/polling.h"

namespace transom::api {

// The slow path: any route, with every check. A blocking call with a null `old` fetches nothing.
void route_atomic(const char* call, shmem_ctx_t ctx, const void* word, const Atomic& atomic,
                  void* old, int pe, Mode mode) noexcept;

// Prints a hang report if a loop has fetched the same `value` for too long. Returns `value`.
uint64_t watch_fetches(const char* call, const void* word, int pe, uint64_t value) noexcept;

// Whether the word is aligned, and a CPU is sure to be what executes its atomics.
template <class Word>
[[gnu::always_inline]] inline bool is_cpu_word(const void* word) {
  const auto address = reinterpret_cast<uintptr_t>(word);
  return address % sizeof(Word) == 0 &&
         (sizeof(Word) != sizeof(uint64_t) ||
          address - mapped_table.nic_words.load(std::memory_order_relaxed) >=
              mapped_table.nic_words_size.load(std::memory_order_relaxed));
}

// Finds a member's copy of a word, if this CPU may update it.
template <class Word>
[[gnu::always_inline]] inline bool find_word(shmem_ctx_t ctx, const void* word, int pe,
                                             Word*& there,
                                             const MappedLimits& limits = mapped_table.for_values) {
  std::byte* bytes = nullptr;
  if (!is_cpu_word<Word>(word) ||
      !find_in_member(id_of(ctx), word, sizeof(Word), pe, bytes, limits)) [[unlikely]] {
    return false;
  }
  there = reinterpret_cast<Word*>(bytes);
  return true;
}

// Whether the operation left the word as it was, as each turn of a waiting loop does.
template <AtomicOp op, class Word>
[[gnu::always_inline]] inline bool only_looked(Word old, Word compare) {
  return op == AtomicOp::fetch || (op == AtomicOp::compare_swap && old != compare);
}

template <AtomicOp op, class Word>
[[gnu::noinline]] Word fetch_unmapped(const void* word, Word operand, int pe, Word compare,
                                      shmem_ctx_t ctx, const char* call) noexcept {
  Word old = 0;
  route_atomic(call, ctx, word, {op, sizeof old, operand, compare}, &old, pe, Mode::blocking);
  if (only_looked<op>(old, compare) && --fetches_until_look == 0)
    watch_fetches(call, word, pe, old);
  return old;
}

template <AtomicOp op, class Word>
[[gnu::noinline]] void post_slowly(void* word, Word operand, int pe, shmem_ctx_t ctx,
                                   const char* call) noexcept {
  route_atomic(call, ctx, word, {op, sizeof operand, operand}, nullptr, pe, Mode::blocking);
}

template <AtomicOp op, Via via = Via::peer, class Word>
[[gnu::noinline]] void post_unmapped(void* word, Word operand, int pe, shmem_ctx_t ctx,
                                     const char* call) noexcept {
  const OpenBatch<via> batch(ctx, pe);
  if (!batch && via == Via::peer)
    return post_unmapped<op, Via::relay>(word, operand, pe, ctx, call);
  Address place{};
  if (!batch || !is_cpu_word<Word>(word) || !batch.find(word, sizeof operand, place)) {
    return post_slowly<op>(word, operand, pe, ctx, call);
  }
  if (!batch->append_word({op, sizeof operand, false}, place, operand)) {
    continue_batch(call, ctx, pe);
  }
}

template <AtomicOp op, Via via = Via::peer, class Word>
[[gnu::noinline]] void fetch_nbi_unmapped(void* fetch, const void* word, Word operand, Word compare,
                                          int pe, shmem_ctx_t ctx, const char* call) noexcept {
  const OpenBatch<via> batch(ctx, pe);
  if (!batch && via == Via::peer)
    return fetch_nbi_unmapped<op, Via::relay>(fetch, word, operand, compare, pe, ctx, call);
  Address place{};
  if (!batch || fetch == nullptr || !is_cpu_word<Word>(word) ||
      !batch.find(word, sizeof operand, place, limits_for(fetch))) {
    return route_atomic(call, ctx, word, {op, sizeof operand, operand, compare}, fetch, pe,
                        Mode::nonblocking);
  }
  if (!batch->append_word({op, sizeof operand, true}, place, operand, compare, fetch)) {
    continue_batch(call, ctx, pe);
  }
}

// In these three, `pe` is a member of the context's team.
template <AtomicOp op, class Word>
[[gnu::always_inline]] inline Word fetch_member(const char* call, shmem_ctx_t ctx, const void* word,
                                                int pe, Word operand, Word compare) {
  Word* there = nullptr;
  if (find_word(ctx, word, pe, there)) [[likely]] {
    const Word old = execute(op, there, operand, compare);
    if (only_looked<op>(old, compare) && --fetches_until_look == 0) [[unlikely]] {
      return static_cast<Word>(watch_fetches(call, word, pe, old));
    }
    return old;
  }
  return fetch_unmapped<op>(word, operand, pe, compare, ctx, call);
}

template <AtomicOp op, class Word>
[[gnu::always_inline]] inline void fetch_nbi_member(const char* call, shmem_ctx_t ctx, void* fetch,
                                                    const void* word, int pe, Word operand,
                                                    Word compare) {
  Word* there = nullptr;
  if (fetch != nullptr && find_word(ctx, word, pe, there, limits_for(fetch))) [[likely]] {
    const Word old = execute(op, there, operand, compare);
    std::memcpy(fetch, &old, sizeof old);
    return;
  }
  fetch_nbi_unmapped<op>(fetch, word, operand, compare, pe, ctx, call);
}

template <AtomicOp op, class Word>
[[gnu::always_inline]] inline void post_member(const char* call, shmem_ctx_t ctx, void* word,
                                               int pe, Word operand) {
  Word* there = nullptr;
  if (!find_word(ctx, word, pe, there)) [[unlikely]] {
    return post_unmapped<op>(word, operand, pe, ctx, call);
  }
  if constexpr (op == AtomicOp::swap) {
    // The old value is not needed, so a plain store avoids a locked instruction. Release: pairs
    // with the acquire load of a wait on this word.
    __atomic_store_n(there, operand, __ATOMIC_RELEASE);
  } else {
    execute(op, there, operand, Word{});
  }
}

template <AtomicOp op, class Word>
[[gnu::noinline]] Word fetch_diverted(const void* word, Word operand, int pe, Word compare,
                                      shmem_ctx_t ctx, const char* call) noexcept {
  const CallKind kind = op == AtomicOp::fetch ? CallKind::atomic_fetch : CallKind::fetching_atomic;
  const ProfiledCall profiled(begin_transfer(call, kind, sizeof(Word), ctx, pe));
  return fetch_member<op>(call, ctx, word, pe, operand, compare);
}

template <AtomicOp op, class Word>
[[gnu::noinline]] void fetch_nbi_diverted(void* fetch, const void* word, Word operand, Word compare,
                                          int pe, shmem_ctx_t ctx, const char* call) noexcept {
  const CallKind kind = op == AtomicOp::fetch ? CallKind::get_nbi : CallKind::atomic;
  const ProfiledCall profiled(begin_transfer(call, kind, sizeof(Word), ctx, pe));
  fetch_nbi_member<op>(call, ctx, fetch, word, pe, operand, compare);
}

template <AtomicOp op, class Word>
[[gnu::noinline]] void post_diverted(void* word, Word operand, int pe, shmem_ctx_t ctx,
                                     const char* call) noexcept {
  const ProfiledCall profiled(begin_transfer(call, CallKind::atomic, sizeof(Word), ctx, pe));
  post_member<op>(call, ctx, word, pe, operand);
}

template <AtomicOp op, class Type>
[[gnu::always_inline]] inline Type fetch_atomic(const char* call, shmem_ctx_t ctx, const Type* word,
                                                int pe, Type value = {}, Type condition = {}) {
  const auto operand = std::bit_cast<WordOf<Type>>(value);
  const auto compare = std::bit_cast<WordOf<Type>>(condition);
  if (diverts(ctx, pe)) [[unlikely]] {
    return std::bit_cast<Type>(fetch_diverted<op>(word, operand, pe, compare, ctx, call));
  }
  return std::bit_cast<Type>(fetch_member<op>(call, ctx, word, pe, operand, compare));
}

template <AtomicOp op, class Type>
[[gnu::always_inline]] inline void fetch_atomic_nbi(const char* call, shmem_ctx_t ctx, Type* fetch,
                                                    const Type* word, int pe, Type value = {},
                                                    Type condition = {}) {
  const auto operand = std::bit_cast<WordOf<Type>>(value);
  const auto compare = std::bit_cast<WordOf<Type>>(condition);
  if (diverts(ctx, pe)) [[unlikely]] {
    return fetch_nbi_diverted<op>(fetch, word, operand, compare, pe, ctx, call);
  }
  fetch_nbi_member<op>(call, ctx, fetch, word, pe, operand, compare);
}

template <AtomicOp op, class Type>
[[gnu::always_inline]] inline void post_atomic(const char* call, shmem_ctx_t ctx, Type* word,
                                               int pe, Type value) {
  const auto operand = std::bit_cast<WordOf<Type>>(value);
  if (diverts(ctx, pe)) [[unlikely]] {
    return post_diverted<op>(word, operand, pe, ctx, call);
  }
  post_member<op>(call, ctx, word, pe, operand);
}

}  // namespace transom::api
