// Atomic operations. As in rma.h, the mapped route is inlined and the other routes are not.
#pragma once

#include <bit>

#include "api/boundary.h"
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

// Finds `pe`'s copy of a word, if this CPU may update it.
template <class Word>
[[gnu::always_inline]] inline bool find_word(shmem_ctx_t ctx, const void* word, int pe,
                                             Word*& there,
                                             const MappedLimits& limits = mapped_table.for_values) {
  std::byte* bytes = nullptr;
  if (reinterpret_cast<uintptr_t>(word) % sizeof(Word) != 0 ||
      (sizeof(Word) == sizeof(uint64_t) && !mapped_table.cpu_does_wide_atomics) ||
      !find_mapped(id_of(ctx), word, sizeof(Word), pe, bytes, limits)) [[unlikely]] {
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
[[gnu::noinline]] void post_unmapped(void* word, Word operand, int pe, shmem_ctx_t ctx,
                                     const char* call) noexcept {
  route_atomic(call, ctx, word, {op, sizeof operand, operand}, nullptr, pe, Mode::blocking);
}

template <AtomicOp op, class Type>
[[gnu::always_inline]] inline Type fetch_atomic(const char* call, shmem_ctx_t ctx, const Type* word,
                                                int pe, Type value = {}, Type condition = {}) {
  using Word = WordOf<Type>;
  const auto operand = std::bit_cast<Word>(value);
  const auto compare = std::bit_cast<Word>(condition);
  Word* there = nullptr;
  if (find_word(ctx, word, pe, there)) [[likely]] {
    const Word old = execute(op, there, operand, compare);
    if (only_looked<op>(old, compare) && --fetches_until_look == 0) [[unlikely]] {
      return std::bit_cast<Type>(static_cast<Word>(watch_fetches(call, word, pe, old)));
    }
    return std::bit_cast<Type>(old);
  }
  return std::bit_cast<Type>(fetch_unmapped<op>(word, operand, pe, compare, ctx, call));
}

template <AtomicOp op, class Type>
[[gnu::always_inline]] inline void fetch_atomic_nbi(const char* call, shmem_ctx_t ctx, Type* fetch,
                                                    const Type* word, int pe, Type value = {},
                                                    Type condition = {}) {
  using Word = WordOf<Type>;
  const auto operand = std::bit_cast<Word>(value);
  const auto compare = std::bit_cast<Word>(condition);
  Word* there = nullptr;
  if (fetch != nullptr && find_word(ctx, word, pe, there, mapped_table.for_buffers)) [[likely]] {
    *fetch = std::bit_cast<Type>(execute(op, there, operand, compare));
    return;
  }
  route_atomic(call, ctx, word, {op, sizeof operand, operand, compare}, fetch, pe,
               Mode::nonblocking);
}

template <AtomicOp op, class Type>
[[gnu::always_inline]] inline void post_atomic(const char* call, shmem_ctx_t ctx, Type* word,
                                               int pe, Type value) {
  using Word = WordOf<Type>;
  const auto operand = std::bit_cast<Word>(value);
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

}  // namespace transom::api
