// Moving and viewing raw bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>

#include "base/cpu.h"

namespace transom {

inline constexpr size_t KiB = size_t{1} << 10;
inline constexpr size_t MiB = size_t{1} << 20;
inline constexpr size_t GiB = size_t{1} << 30;
inline constexpr size_t cache_line = 64;

constexpr size_t round_up(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

template <class Value>
std::span<const std::byte> bytes_of(const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return std::as_bytes(std::span(&value, 1));
}

template <class Value>
std::span<std::byte> writable_bytes_of(Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  return std::as_writable_bytes(std::span(&value, 1));
}

// GCC 12 compiles std::ranges::copy of a span to a loop over single bytes.
inline void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  if (!from.empty()) std::memcpy(to, from.data(), from.size());
}

// memcpy, inlined for the most common sizes. `size` may be 0, with any pointers.
inline void copy_value(std::byte* to, const std::byte* from, size_t size) {
  if (size == sizeof(uint64_t)) {
    std::memcpy(to, from, sizeof(uint64_t));
  } else if (size == sizeof(uint32_t)) {
    std::memcpy(to, from, sizeof(uint32_t));
  } else if (size != 0) {
    std::memcpy(to, from, size);
  }
}

inline bool overlap(const void* one, size_t one_size, const void* other, size_t other_size) {
  const auto first = reinterpret_cast<uintptr_t>(one);
  const auto second = reinterpret_cast<uintptr_t>(other);
  return first < second + other_size && second < first + one_size;
}

template <class Value>
Value load_unaligned(const void* from) {
  Value value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// memcpy may store a word twice or in parts. A PE that polls the word would then see a torn value,
// or have its own reset of the word undone; so an aligned word is stored exactly once.
template <class Word>
[[gnu::always_inline]] inline bool store_word(void* to, const void* from) {
  if (reinterpret_cast<uintptr_t>(to) % sizeof(Word) != 0) [[unlikely]] {
    return false;
  }
  // Release: pairs with the acquire load of a wait on this word.
  __atomic_store_n(static_cast<Word*>(to), load_unaligned<Word>(from), __ATOMIC_RELEASE);
  return true;
}

// Copies into symmetric memory.
[[gnu::always_inline]] inline void store_bytes(void* to, const void* from, size_t size) {
  if (size == 8 && store_word<uint64_t>(to, from)) [[likely]] {
    return;
  }
  if (size == 4 && store_word<uint32_t>(to, from)) return;
  if (size == 2 && store_word<uint16_t>(to, from)) return;
  if (size == 1 && store_word<uint8_t>(to, from)) return;
  std::memmove(to, from, size);
}

template <class Word>
[[gnu::always_inline]] inline bool load_word(void* to, const void* from) {
  if (reinterpret_cast<uintptr_t>(from) % sizeof(Word) != 0) [[unlikely]] {
    return false;
  }
  // Acquire: pairs with store_word or a NIC's write, for programs that poll a flag with gets.
  const Word word = __atomic_load_n(static_cast<const Word*>(from), __ATOMIC_ACQUIRE);
  std::memcpy(to, &word, sizeof word);
  return true;
}

// Out of line, so that its callers can jump to it and need no stack frame.
[[gnu::noinline]] inline void load_other_size(void* to, const void* from, size_t size) {
  std::memmove(to, from, size);
  acquire_fence();  // pairs with the release fence of the writer
}

// Copies out of symmetric memory.
[[gnu::always_inline]] inline void load_bytes(void* to, const void* from, size_t size) {
  if (size == 8 && load_word<uint64_t>(to, from)) [[likely]] {
    return;
  }
  if (size == 4 && load_word<uint32_t>(to, from)) return;
  load_other_size(to, from, size);
}

}  // namespace transom
