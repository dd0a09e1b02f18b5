// Which pairs of hosts `transom-info --check` tries, so that its time does not grow with the hosts.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace transom {

// So many hosts meet all others. Of more, each meets so many.
inline constexpr size_t most_rounds = 8;
inline constexpr size_t most_feature_pairs = 4;

struct PePair {
  int low;
  int high;
};

// Whom `place`, one of `count`, meets in a round from 1 up. Any two rounds in a row chain all the
// places together, so a network that is split in two cannot pass.
std::optional<size_t> partner_in_round(size_t round, size_t place, size_t count);

// Numbers the descriptions of hosts from 0, alike if they differ only in their addresses.
std::vector<size_t> sort_into_kinds(std::span<const std::string> descriptions);

// One of `candidates` for each combination of kinds, which are by PE. No PE is in two.
std::vector<PePair> choose_feature_pairs(std::span<const PePair> candidates,
                                         std::span<const size_t> kinds);

}  // namespace transom
