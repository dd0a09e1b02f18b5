#include "bootstrap/agreement.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/settings_table.h"
#include "base/words.h"
#include "debug/memory_checker.h"

namespace transom {
namespace {

// A program that starts the library again must not get the same warnings twice.
bool first_time(std::string_view warning) {
  static std::mutex mutex;
  static auto* const printed = new std::set<std::string, std::less<>>;
  const std::lock_guard lock(mutex);
  return printed->emplace(warning).second;
}

void warn_once(Bootstrap& bootstrap, const std::vector<std::string>& warnings) {
  std::string mine;
  for (const std::string& warning : warnings) mine += warning + "\n";
  const Shared all = share_text(bootstrap, mine);
  if (bootstrap.rank() != 0) return;
  for (const int pe : all.first_pes) {
    for (const std::string_view warning : split(all[pe], "\n")) {
      if (first_time(warning)) log_line(pe, warning);
    }
  }
}

void check_agreement(Bootstrap& bootstrap, const Settings& settings) {
  std::string mine;
  for (const Setting& setting : settings_table()) {
    if (setting.scope != Setting::Scope::job) continue;
    mine += concat(setting.names[0], "=", setting.value.print(settings), "\n");
  }
  const Shared all = share_text(bootstrap, mine);
  if (all.values.size() > 1) {
    const int pe = all.first_pes[1];
    const auto first = split(all[0], "\n");
    const auto other = split(all[pe], "\n");
    const auto [one, two] = std::mismatch(first.begin(), first.end(), other.begin(), other.end());
    const bool comparable = one != first.end() && two != other.end();
    throw JobError(
        comparable
            ? concat("PE 0 has ", *one, " but PE ", pe, " has ", *two,
                     "; this setting must be the same on every PE: start the job with oshrun, or "
                     "have mpirun export it to every host")
            : concat("PE 0 and PE ", pe,
                     " run different versions of Transom; install one for both"),
        bootstrap.rank() == 0);
  }
}

}  // namespace

Agreement agree_on_settings(Bootstrap& bootstrap, bool restarts) {
  Settings settings;
  std::vector<std::string> warnings;
  together(bootstrap, [&] { settings = read_settings(environ, warnings); });
  // Most jobs have no warning, and then need no exchange of texts.
  std::array<uint8_t, 3> any{!warnings.empty(), MemoryChecker::is_present(), restarts};
  bootstrap.merge(writable_bytes_of(any));
  const auto [has_warning, has_checker, has_restart] = any;
  if (has_warning != 0) warn_once(bootstrap, warnings);
  check_agreement(bootstrap, settings);
  // A checker sees neither the library's own loads and stores nor what lands on another PE.
  settings.check_blocks = settings.check || (has_checker != 0 && !library_is_sanitized);
  return {std::move(settings), has_checker != 0, has_restart != 0};
}

}  // namespace transom
