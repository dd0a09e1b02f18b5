// Gets huge pages for shared memory, where the system allows them.
#pragma once

#include <cstddef>
#include <string>

namespace transom {

// What to tell madvise of a mapping of shared memory. It refuses huge pages that are larger than a
// heap's steps: on Arm they have 32 MiB with pages of 16 KiB, and 512 MiB with pages of 64 KiB.
int huge_page_advice();

// Call this before allocating the pages [from, to) of a memfd that is mapped at `base`.
void ask_for_huge_pages(std::byte* base, size_t from, size_t to);

// One line that says whether arenas get huge pages and, if not, how to allow them.
std::string describe_huge_pages();

}  // namespace transom
