#include "core/strided.h"

#include "base/bytes.h"
#include "route/context.h"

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

template <class Post>
void post_each(Context& context, const Blocks& blocks, Post post) {
  context.start_batch();
  for (size_t i = 0; i < blocks.count; ++i) post(i * blocks.to_stride, i * blocks.from_stride);
  context.stop_batch();
  context.finish();
}

}  // namespace

void copy_blocks(void* to, const void* from, const Blocks& blocks) {
  if (blocks.contiguous()) return store_bytes(to, from, blocks.size * blocks.count);
  switch (blocks.size) {
    case 1: return copy_each(to, from, blocks, 1);
    case 2: return copy_each(to, from, blocks, 2);
    case 4: return copy_each(to, from, blocks, 4);
    case 8: return copy_each(to, from, blocks, 8);
    case 16: return copy_each(to, from, blocks, 16);
    default: return copy_each(to, from, blocks, blocks.size);
  }
}

void put_blocks(Context& context, Address to, const void* from, const Blocks& blocks, int pe) {
  if (blocks.contiguous()) {
    return context.put(to, from, blocks.size * blocks.count, pe, Mode::blocking);
  }
  post_each(context, blocks, [&](size_t to_offset, size_t from_offset) {
    context.put(to + to_offset, static_cast<const std::byte*>(from) + from_offset, blocks.size, pe,
                Mode::nonblocking);
  });
}

void get_blocks(Context& context, void* to, Address from, const Blocks& blocks, int pe) {
  if (blocks.contiguous()) {
    return context.get(to, from, blocks.size * blocks.count, pe, Mode::blocking);
  }
  post_each(context, blocks, [&](size_t to_offset, size_t from_offset) {
    context.get(static_cast<std::byte*>(to) + to_offset, from + from_offset, blocks.size, pe,
                Mode::nonblocking);
  });
}

}  // namespace transom
