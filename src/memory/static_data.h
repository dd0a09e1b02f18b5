// The executable's global and static variables.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace transom {

// Linkers make two to five. An executable with more has the first of them symmetric.
inline constexpr size_t max_static_ranges = 8;

// Whole pages.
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
  // Whether the program may put other pages behind private variables. A NIC that had pinned them
  // would go on using the old ones.
  bool may_replace_pages = false;
};

// The library's constructor has already moved the writable ranges into memfds, unless the
// program could tell or TRANSOM_GLOBALS forbids it.
const StaticData& static_data();

// Whether the program has mapped other memory over variables that were shared, or unmapped them.
bool shared_globals_were_replaced();

}  // namespace transom
