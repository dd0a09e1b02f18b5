// The executable's global and static variables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace transom {

// Linkers make two to five ranges. Any beyond this limit are not symmetric.
inline constexpr size_t max_static_ranges = 8;

// A page-aligned range of the executable's image.
struct StaticRange {
  std::span<std::byte> range;
  bool writable;
  int descriptor;  // a memfd that holds exactly this range, or -1
};

struct StaticData {
  // Writable ranges first, the one with .data and .bss at the front; then the constants.
  std::vector<StaticRange> ranges;
  // Equal in two processes exactly when they run the same executable.
  uint64_t identity = 0;
  // Why writable ranges have no descriptor; empty when they have one.
  std::string why_private;
  // Whether the program may replace the pages behind its private globals, as with madvise. A NIC
  // that had pinned the old pages would go on using them.
  bool may_replace_pages = false;
};

// The library's constructor has already moved the writable ranges into memfds, unless that could
// change the program's behaviour or TRANSOM_GLOBALS forbids it.
const StaticData& static_data();

// Whether the program has mapped other memory over variables that were shared, or unmapped them.
bool shared_globals_were_replaced();

}  // namespace transom
