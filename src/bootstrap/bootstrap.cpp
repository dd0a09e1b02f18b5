#include "bootstrap/bootstrap.h"

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace transom {

std::vector<std::string> allgather_text(Bootstrap& bootstrap, std::string mine) {
  const auto lengths = allgather(bootstrap, mine.size());
  const size_t longest = *std::max_element(lengths.begin(), lengths.end());
  std::vector<std::string> texts(lengths.size());
  if (longest == 0) return texts;
  mine.resize(longest);
  std::string all(longest * lengths.size(), '\0');
  bootstrap.allgather(std::as_bytes(std::span(mine)), std::as_writable_bytes(std::span(all)));
  for (size_t pe = 0; pe < texts.size(); ++pe) texts[pe] = all.substr(pe * longest, lengths[pe]);
  return texts;
}

void together(Bootstrap& bootstrap, const std::function<void()>& step) {
  std::optional<std::string> cause;
  try {
    step();
  } catch (const std::exception& error) {
    cause = error.what();
  }
  const auto failed = allgather<uint8_t>(bootstrap, cause ? 1 : 0);
  const auto first = std::find(failed.begin(), failed.end(), 1) - failed.begin();
  if (first == bootstrap.size()) return;
  throw JobError(cause.value_or(concat("PE ", first, " could not start")),
                 first == bootstrap.rank());
}

}  // namespace transom
