// Moves pages of a running program into a memfd, at their old addresses.
#pragma once

#include <cstddef>
#include <span>

#include "base/descriptor.h"

namespace transom {

// Copies `pages` into a memfd and maps the file over them. Zero pages become holes, and untouched
// pages past `initialized` are not read. A concurrent write by another thread would be lost. If
// this throws, the pages are unchanged.
Descriptor share_pages(std::span<std::byte> pages, size_t initialized);

}  // namespace transom
