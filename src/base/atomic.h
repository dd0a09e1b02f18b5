// An untyped atomic memory operation, and its execution by the CPU.
#pragma once

#include <cstdint>

namespace transom {

enum class AtomicOp : uint8_t { fetch, swap, compare_swap, add, bit_and, bit_or, bit_xor };

struct Atomic {
  AtomicOp op;
  uint8_t width;  // 4 or 8 bytes
  uint64_t operand = 0;
  uint64_t compare = 0;
};

// Returns the word's old value. Sequentially consistent, so that locks built of atomics protect
// the puts and gets between them.
template <class Word>
[[gnu::always_inline]] inline Word execute(AtomicOp op, Word* word, Word operand, Word compare) {
  constexpr int order = __ATOMIC_SEQ_CST;
  switch (op) {
    case AtomicOp::fetch: break;
    case AtomicOp::swap: return __atomic_exchange_n(word, operand, order);
    case AtomicOp::compare_swap:
      __atomic_compare_exchange_n(word, &compare, operand, false, order, order);
      return compare;
    case AtomicOp::add: return __atomic_fetch_add(word, operand, order);
    case AtomicOp::bit_and: return __atomic_fetch_and(word, operand, order);
    case AtomicOp::bit_or: return __atomic_fetch_or(word, operand, order);
    case AtomicOp::bit_xor: return __atomic_fetch_xor(word, operand, order);
  }
  return __atomic_load_n(word, order);
}

// Stores the old value, `width` bytes of it, at `old` unless that is null.
void execute(const Atomic& atomic, void* word, void* old);

}  // namespace transom
