// Reads, checks and describes the settings, using the settings table.
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/settings_table.h"
#include "base/words.h"

namespace transom {
namespace {

struct Assignment {
  std::string_view name;
  std::string_view text;
};

std::vector<Assignment> variables_of(const char* const* environment) {
  std::vector<Assignment> variables;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const size_t equals = entry.find('=');
    if (equals == std::string_view::npos) continue;
    variables.push_back({entry.substr(0, equals), trim(entry.substr(equals + 1))});
  }
  return variables;
}

const Assignment* find_assignment(const Setting& setting,
                                  const std::vector<Assignment>& variables) {
  for (const std::string_view name : setting.names) {
    for (const Assignment& variable : variables) {
      if (variable.name == name && (setting.value.empty_is_set || !variable.text.empty())) {
        return &variable;
      }
    }
  }
  return nullptr;
}

std::string_view without_prefix(std::string_view name) { return name.substr(name.find('_') + 1); }

// Every unknown TRANSOM_ name gets a warning. Other libraries share the other prefixes, so those
// names get a warning only when they are close to a known setting.
std::optional<std::string> misspelling(std::string_view name) {
  const std::string typed = lower_case(name);
  const bool ours = typed.starts_with("transom_");
  if (!ours && !typed.starts_with("shmem_") && !typed.starts_with("sma_") &&
      !typed.starts_with("tran")) {
    return std::nullopt;
  }
  std::string_view nearest;
  size_t least = SIZE_MAX;
  for (const Setting& setting : settings_table()) {
    for (const std::string_view known : setting.names) {
      if (known == name) return std::nullopt;
      const std::string lower = lower_case(known);
      size_t distance = edit_distance(typed, lower);
      // TRANSOM_DEBUG for SHMEM_DEBUG, or TRANSOM_GID_INDEX for TRANSOM_VERBS_GID_INDEX.
      if (ours && lower.ends_with(concat("_", without_prefix(typed)))) distance = 1;
      if (distance < least) {
        least = distance;
        nearest = known;
      }
    }
  }
  if (!ours && least > 2) return std::nullopt;
  return concat(name, " is not a setting and is ignored; the nearest name is ", nearest);
}

}  // namespace

Settings read_settings(const char* const* environment, std::vector<std::string>& warnings) {
  const std::vector<Assignment> variables = variables_of(environment);
  for (const Assignment& variable : variables) {
    if (variable.text.empty()) continue;
    if (auto warning = misspelling(variable.name)) warnings.push_back(std::move(*warning));
  }
  Settings settings;
  for (const Setting& setting : settings_table()) {
    const Assignment* variable = find_assignment(setting, variables);
    if (variable == nullptr) continue;
    try {
      setting.value.parse(settings, variable->text);
    } catch (const Error& error) {
      fail(variable->name, "=", variable->text, " is not valid: ", error.what());
    }
  }
  return settings;
}

Settings read_early_setting(const char* name) {
  Settings settings;
  const char* text = std::getenv(name);
  if (text == nullptr || trim(text).empty()) return settings;
  for (const Setting& setting : settings_table()) {
    if (setting.names[0] == name)
      FirstError().attempt([&] { setting.value.parse(settings, trim(text)); });
  }
  return settings;
}

std::string other_names(const Setting& setting, std::string_view quote) {
  std::string text;
  for (size_t i = 1; i < setting.names.size(); ++i) {
    text += concat(i == 1 ? " Also read as " : " and ", quote, setting.names[i], quote);
  }
  return text.empty() ? text : text + ".";
}

std::string describe_settings(const Settings& settings) {
  const Settings defaults;
  std::string text;
  for (const Setting& setting : settings_table()) {
    text += concat(setting.names[0], "=", setting.value.print(settings), "  (",
                   setting.value.accepted, "; default ", setting.value.print(defaults),
                   setting.scope == Setting::Scope::job ? "; the same on every PE" : "", ")\n    ",
                   setting.meaning, other_names(setting, ""), "\n");
  }
  return text;
}

}  // namespace transom
