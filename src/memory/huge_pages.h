// Gets huge pages for shared memory, where the system allows them.
#pragma once

#include <cstddef>
#include <string>

namespace transom {

// For a part of a memfd that is mapped at `base`, before its pages are allocated.
void ask_for_huge_pages(int descriptor, std::byte* base, size_t from, size_t to);

// Whether arenas get huge pages, and if not how to allow them, in a line for people.
std::string describe_huge_pages();

}  // namespace transom
