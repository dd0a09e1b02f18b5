// Ranges of addresses. What makes one throws with the limit and the cure.
#pragma once

#include <cstddef>

#include "base/owned.h"

namespace transom {

// madvise and mprotect. Transom must not import those two names: where it is linked statically, its
// imports cannot be told from the program's, and these would keep the globals from being shared.
bool advise(std::span<std::byte> pages, int advice) noexcept;
bool protect(std::span<std::byte> pages, int protection) noexcept;

// With no memory behind it.
Mapping reserve_aligned(size_t size, size_t alignment);

// Maps `size` bytes of another PE's memfd, which may yet be shorter than that. A forked child does
// not inherit them.
Mapping map_shared(int descriptor, size_t size);

// Private zeroed pages for the runtime's own buffers. A forked child does not inherit them.
Mapping map_private(size_t size);

}  // namespace transom
