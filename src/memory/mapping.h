// Reserves and maps address ranges. A failure throws, with the limit and the cure.
#pragma once

#include <cstddef>

#include "base/owned.h"

namespace transom {

// madvise and mprotect as raw system calls. If Transom is linked statically, its imports look like
// the program's, and importing either name would keep the globals from being shared.
bool advise(std::span<std::byte> pages, int advice) noexcept;
bool protect(std::span<std::byte> pages, int protection) noexcept;

// Reserves addresses only, with no memory behind them.
Mapping reserve_aligned(size_t size, size_t alignment);

// Maps `size` bytes of another PE's memfd, which may still be shorter than that. A forked child
// does not inherit the mapping.
Mapping map_shared(int descriptor, size_t size);

// Private zeroed pages for the runtime's own buffers. A forked child does not inherit them.
Mapping map_private(size_t size);

}  // namespace transom
