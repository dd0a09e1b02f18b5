#include "debug/memory_checker.h"

#include <algorithm>

// Valgrind's requests are instructions that do nothing elsewhere, so they need only its header.
#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_DEFINED(start, size) (static_cast<void>(start), 0)
#define VALGRIND_MAKE_MEM_NOACCESS(start, size)
#define VALGRIND_MALLOCLIKE_BLOCK(start, size, red_zone, is_zeroed)
#define VALGRIND_RESIZEINPLACE_BLOCK(start, old_size, size, red_zone)
#define VALGRIND_FREELIKE_BLOCK(start, red_zone)
#endif

// Null unless the program has AddressSanitizer's runtime.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(const volatile void*,
                                                                           size_t);
[[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*,
                                                                             size_t);
}

namespace transom {
namespace {

// Returns whether memcheck has taken the request, which Valgrind's other tools do not.
bool allow_in_valgrind(std::span<std::byte> bytes) {
  std::byte* start = bytes.data();
  return VALGRIND_MAKE_MEM_DEFINED(start, bytes.size()) != 0;
}

}  // namespace

bool MemoryChecker::is_present() {
  std::byte trial{};
  return __asan_poison_memory_region != nullptr || allow_in_valgrind({&trial, 1});
}

MemoryChecker::~MemoryChecker() {
  while (!blocks_.empty()) freed(blocks_.begin()->first);
  allow(marked_);
}

// Only as far as there are marks: each costs the checker memory, and a block may be too large to
// be had.
void MemoryChecker::allow(std::span<std::byte> block) {
  if (marked_.empty()) return;
  std::byte* end = std::min(block.data() + block.size(), marked_.data() + marked_.size());
  if (end <= block.data()) return;
  block = {block.data(), end};
  if (__asan_unpoison_memory_region != nullptr) {
    __asan_unpoison_memory_region(block.data(), block.size());
  }
  allow_in_valgrind(block);
}

void MemoryChecker::forbid(std::span<std::byte> bytes) {
  std::byte* begin = bytes.data();
  std::byte* end = begin + bytes.size();
  if (__asan_poison_memory_region != nullptr) __asan_poison_memory_region(begin, bytes.size());
  VALGRIND_MAKE_MEM_NOACCESS(begin, bytes.size());
  if (!marked_.empty()) {
    begin = std::min(begin, marked_.data());
    end = std::max(end, marked_.data() + marked_.size());
  }
  marked_ = {begin, end};
}

void MemoryChecker::allocated(std::span<std::byte> block) {
  if (!active_) return;
  blocks_.emplace(block.data(), block.size());
  allow(block);
  // Memcheck cannot see what other PEs write, so every byte counts as initialised.
  VALGRIND_MALLOCLIKE_BLOCK(block.data(), block.size(), 0, 1);
  forbid({block.data() + block.size(), red_zone});
}

// What remains of the block is never forbidden meanwhile, since a peer may be writing to it.
void MemoryChecker::shrunk(std::byte* start, size_t size) {
  if (!active_) return;
  const size_t old_size = std::exchange(blocks_.at(start), size);
  VALGRIND_RESIZEINPLACE_BLOCK(start, old_size, size, 0);
  forbid({start + size, old_size - size});
}

void MemoryChecker::freed(std::byte* start) {
  const auto block = blocks_.extract(start);
  if (!block) return;
  VALGRIND_FREELIKE_BLOCK(start, 0);
  forbid({start, block.mapped() + red_zone});
}

}  // namespace transom
