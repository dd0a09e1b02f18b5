#include "tools/check_plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/ip_address.h"
#include "base/words.h"

namespace transom {
namespace {

std::string without_addresses(const std::string& description) {
  std::string rest;
  std::string_view previous;
  for (const std::string_view word : split(description, " ,;()\n")) {
    if (previous != "LID" && !Subnet::parse(word)) (rest += word) += ' ';
    previous = word;
  }
  return rest;
}

}  // namespace

std::optional<size_t> partner_in_round(size_t round, size_t place, size_t count) {
  const size_t other = (round + count - place) % count;
  return other == place ? std::nullopt : std::optional(other);
}

std::vector<size_t> sort_into_kinds(std::span<const std::string> descriptions) {
  std::map<std::string, size_t> known;
  std::vector<size_t> kinds;
  for (const std::string& description : descriptions) {
    kinds.push_back(known.try_emplace(without_addresses(description), known.size()).first->second);
  }
  return kinds;
}

std::vector<PePair> choose_feature_pairs(std::span<const PePair> candidates,
                                         std::span<const size_t> kinds) {
  std::vector<PePair> chosen;
  std::set<int> taken;
  std::set<std::pair<size_t, size_t>> covered;
  for (const PePair& pair : candidates) {
    if (chosen.size() == most_feature_pairs) break;
    if (taken.contains(pair.low) || taken.contains(pair.high)) continue;
    if (!covered.emplace(std::minmax(kinds[pair.low], kinds[pair.high])).second) continue;
    taken.insert({pair.low, pair.high});
    chosen.push_back(pair);
  }
  return chosen;
}

}  // namespace transom
