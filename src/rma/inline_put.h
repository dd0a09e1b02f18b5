// After a small put by RDMA the context keeps the piece and the connection here, so that further
// small puts to that piece only post a work request.
#pragma once

#include "transport/transport.h"

namespace transom {

// Whoever opens it sets `overflow`, and may leave `context` and `pe` for that.
struct InlinePut : InlineTarget {
  uintptr_t begin = 0;  // of this PE's own copy of the piece
  size_t starts = 0;    // a put of up to `most` bytes may start at any offset below this
  size_t most = 0;
  Connection* connection = nullptr;
  void* context = nullptr;
  int pe = 0;

  void close() { starts = 0; }

  // False means that nothing was done.
  [[gnu::always_inline]] bool put(const void* to, const void* from, size_t size) const noexcept {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(to) - begin;
    if (offset >= starts || size - 1 >= most) [[unlikely]] {
      return false;
    }
    connection->put_inline(from, size, offset, *this);
    return true;
  }
};

}  // namespace transom
