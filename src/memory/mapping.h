// Ranges of addresses. Each of these throws with the limit and the cure.
#pragma once

#include <cstddef>

#include "base/owned.h"

namespace transom {

// With no memory behind it.
Mapping reserve_aligned(size_t size, size_t alignment);

// Maps `size` bytes of another PE's memfd, which may yet be shorter than that.
Mapping map_shared(int descriptor, size_t size);

// Private zeroed pages for the runtime's own buffers. A forked child does not inherit them.
Mapping map_private(size_t size);

}  // namespace transom
