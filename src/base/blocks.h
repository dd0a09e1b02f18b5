// Equal blocks that lie a fixed distance apart.
#pragma once

#include <cstddef>

namespace transom {

// In bytes, but for `count`.
struct Blocks {
  size_t to_stride;
  size_t from_stride;
  size_t size;
  size_t count;

  bool contiguous() const { return count == 1 || (to_stride == size && from_stride == size); }
};

// By the CPU.
void copy_blocks(void* to, const void* from, const Blocks& blocks);

}  // namespace transom
