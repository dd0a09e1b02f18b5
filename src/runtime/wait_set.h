// Integers of this PE that other PEs update, and a condition on each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace transom {

class PendingPuts;

// Which orderings of a word against its value satisfy a comparison.
struct Comparison {
  bool less;
  bool equal;
  bool greater;
};

struct WaitSet {
  const void* words;
  size_t count;
  const int* excluded;  // nonzero for a word that is not in the set; may be null
  const void* values;
  bool value_each;  // otherwise one value serves every word
  uint8_t width;    // of a word and of a value: 2, 4 or 8 bytes
  bool is_signed;
  Comparison comparison;
  const PendingPuts* pending_puts = nullptr;  // if this PE has private globals

  bool includes(size_t index) const { return excluded == nullptr || excluded[index] == 0; }
  bool empty() const;

  // The word, if it satisfies the comparison. Writes ordered before its update are then visible.
  std::optional<uint64_t> satisfied(size_t index) const;

  // The first word from `start` on that is in the set and is not satisfied, or else `count`.
  size_t first_pending(size_t start) const;

  // The index of a satisfied word, or SIZE_MAX. Repeated calls eventually return every such word.
  size_t find_any() const;

  // Lists every satisfied word of the set, and returns how many there are.
  size_t find_some(size_t* indices) const;

  // "to be >= 5; it is 3"
  std::string describe(size_t index) const;
};

}  // namespace transom
