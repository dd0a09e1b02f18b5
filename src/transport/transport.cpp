#include "transport/transport.h"

namespace transom {

// Not in the header, where GCC would have each caller test for this version first.
void Connection::put_inline(const void* from, size_t size, uint64_t offset,
                            const InlineTarget& target) noexcept {
  target.overflow(from, size, offset, target);
}

}  // namespace transom
