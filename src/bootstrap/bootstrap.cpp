#include "bootstrap/bootstrap.h"

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace transom {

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
