// Moves pages of a running program into a memfd, at their old addresses.
#pragma once

#include <cstddef>
#include <span>

#include "base/descriptor.h"

namespace transom {

// Copies `pages` into a memfd, leaving holes for those that are zero; past `initialized` it does
// not even read the untouched ones. Then maps the file over them. A write by another thread
// meanwhile would be lost. If this throws, the pages are as they were.
Descriptor share_pages(std::span<std::byte> pages, size_t initialized);

}  // namespace transom
