#include "base/blocks.h"

#include <algorithm>
#include <cstring>

#include "base/bytes.h"

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace transom {
namespace {

// Inlined with a constant `size`, the copy of a block is one load and one store.
[[gnu::always_inline]] inline void copy_each(void* to, const void* from, Blocks blocks,
                                             size_t size) {
  for (size_t i = 0; i < blocks.count; ++i) {
    std::memmove(static_cast<std::byte*>(to) + i * blocks.to_stride,
                 static_cast<const std::byte*>(from) + i * blocks.from_stride, size);
  }
}

}  // namespace

void copy_blocks(void* to, const void* from, const Blocks& blocks) {
  if (blocks.contiguous()) return void(std::memmove(to, from, blocks.size * blocks.count));
  switch (blocks.size) {
    case 1: return copy_each(to, from, blocks, 1);
    case 2: return copy_each(to, from, blocks, 2);
    case 4: return copy_each(to, from, blocks, 4);
    case 8: return copy_each(to, from, blocks, 8);
    case 16: return copy_each(to, from, blocks, 16);
    default: return copy_each(to, from, blocks, blocks.size);
  }
}

#if defined(__x86_64__)

void copy_past_caches(std::byte* to, const std::byte* from, size_t size) {
  size_t done = std::min(size, -reinterpret_cast<uintptr_t>(to) % cache_line);
  std::memcpy(to, from, done);
  for (; size - done >= cache_line; done += cache_line) {
    for (size_t at = done; at < done + cache_line; at += sizeof(__m128i)) {
      _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
    }
  }
  std::memcpy(to + done, from + done, size - done);
  _mm_sfence();  // release_fence() counts on it
}

#else

void copy_past_caches(std::byte* to, const std::byte* from, size_t size) {
  std::memcpy(to, from, size);
}

#endif

}  // namespace transom
