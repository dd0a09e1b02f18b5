#include "base/blocks.h"

#include <cstring>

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
  switch (blocks.size) {
    case 1: return copy_each(to, from, blocks, 1);
    case 2: return copy_each(to, from, blocks, 2);
    case 4: return copy_each(to, from, blocks, 4);
    case 8: return copy_each(to, from, blocks, 8);
    case 16: return copy_each(to, from, blocks, 16);
    default: return copy_each(to, from, blocks, blocks.size);
  }
}

}  // namespace transom
