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

  static Blocks of(size_t size) { return {size, size, size, 1}; }

  // Of a put, or else a get.
  size_t local_stride(bool put) const { return put ? from_stride : to_stride; }
  size_t remote_stride(bool put) const { return put ? to_stride : from_stride; }

  bool contiguous() const { return count == 1 || (to_stride == size && from_stride == size); }
};

// Copies with the CPU, so both sides must be host memory.
void copy_blocks(void* to, const void* from, const Blocks& blocks);

// A memcpy whose stores go straight to memory, where the CPU can do that.
void copy_past_caches(std::byte* to, const std::byte* from, size_t size);

}  // namespace transom
