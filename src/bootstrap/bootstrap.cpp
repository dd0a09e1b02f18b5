#include "bootstrap/bootstrap.h"

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>

#include "base/error.h"

namespace transom {

Shared<std::string> share_text(Bootstrap& bootstrap, const std::string& mine) {
  const uint64_t hash = std::hash<std::string>{}(mine);
  std::array ones_and_zeros{hash, ~hash};
  bootstrap.merge(writable_bytes_of(ones_and_zeros));
  if ((ones_and_zeros[0] & ones_and_zeros[1]) == 0) return {{mine}, {0}, {}};

  Shared<std::string> shared;
  std::unordered_map<uint64_t, uint32_t> indices;
  for (const uint64_t theirs : allgather(bootstrap, hash)) {
    const auto [entry, is_new] = indices.try_emplace(theirs, indices.size());
    if (is_new) shared.first_pes.push_back(static_cast<int>(shared.indices.size()));
    shared.indices.push_back(entry->second);
  }
  const uint32_t own = indices[hash];
  const bool speaks = shared.first_pes[own] == bootstrap.rank();
  std::vector<uint32_t> sizes(indices.size());
  if (speaks) sizes[own] = mine.size();
  bootstrap.merge(std::as_writable_bytes(std::span(sizes)));

  std::vector<size_t> starts{0};
  for (const uint32_t size : sizes) starts.push_back(starts.back() + size);
  std::string all(starts.back(), '\0');
  if (speaks) all.replace(starts[own], mine.size(), mine);
  bootstrap.merge(std::as_writable_bytes(std::span(all)));
  for (size_t i = 0; i < sizes.size(); ++i)
    shared.values.push_back(all.substr(starts[i], sizes[i]));
  return shared;
}

std::vector<std::string> allgather_text(Bootstrap& bootstrap, const std::string& mine) {
  const Shared shared = share_text(bootstrap, mine);
  std::vector<std::string> texts(static_cast<size_t>(bootstrap.size()));
  for (int pe = 0; pe < bootstrap.size(); ++pe) texts[pe] = shared[pe];
  return texts;
}

void together(Bootstrap& bootstrap, const std::function<void()>& step) {
  std::optional<std::string> cause;
  try {
    step();
  } catch (const std::exception& error) {
    cause = error.what();
  }
  std::byte any_failed{cause.has_value()};
  bootstrap.merge({&any_failed, 1});
  if (any_failed == std::byte{}) return;
  const auto failed = allgather<uint8_t>(bootstrap, cause ? 1 : 0);
  const auto first = std::find(failed.begin(), failed.end(), 1) - failed.begin();
  throw JobError(cause.value_or(concat("PE ", first, " could not start")),
                 first == bootstrap.rank());
}

}  // namespace transom
