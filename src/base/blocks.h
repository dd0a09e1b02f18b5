// Strided copies of equal-sized blocks.
#pragma once

#include <cstddef>

namespace transom {

// The strides and `size` are in bytes.
struct Blocks {
  size_t to_stride;
  size_t from_stride;
  size_t size;
  size_t count;

  bool contiguous() const { return count == 1 || (to_stride == size && from_stride == size); }
};

// Copies with the CPU, so both sides must be host memory.
void copy_blocks(void* to, const void* from, const Blocks& blocks);

}  // namespace transom
