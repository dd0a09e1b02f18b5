// Gets huge pages for shared memory, where the system allows them.
#pragma once

#include <cstddef>
#include <string>

namespace transom {

// Call this before allocating the pages [from, to) of a memfd that is mapped at `base`.
void ask_for_huge_pages(int descriptor, std::byte* base, size_t from, size_t to);

// One line that says whether arenas get huge pages and, if not, how to allow them.
std::string describe_huge_pages();

}  // namespace transom
