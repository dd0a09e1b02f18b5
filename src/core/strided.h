// Transfers of equal blocks that lie a fixed distance apart.
#pragma once

#include <cstddef>

#include "memory/segment.h"

namespace transom {

class Context;

// In bytes, but for `count`.
struct Blocks {
  size_t to_stride;
  size_t from_stride;
  size_t size;
  size_t count;

  bool contiguous() const { return count == 1 || (to_stride == size && from_stride == size); }
};

void copy_blocks(void* to, const void* from, const Blocks& blocks);

// These block, and wait once for all the blocks.
void put_blocks(Context& context, Address to, const void* from, const Blocks& blocks, int pe);
void get_blocks(Context& context, void* to, Address from, const Blocks& blocks, int pe);

}  // namespace transom
