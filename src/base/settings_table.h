// Each setting is declared once, in settings_table.cpp. Parsing, SHMEM_INFO, the manual's table,
// the warnings about misspelt names and the check that PEs agree all derive from it.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.h"

namespace transom {

struct Setting {
  struct Value {
    std::string accepted;  // describes the valid values
    std::function<void(Settings&, std::string_view)> parse;
    std::function<std::string(const Settings&)> print;
    bool empty_is_set = false;
  };
  enum class Scope : uint8_t { pe, job };

  std::vector<std::string_view> names;  // the first name that is set wins
  Value value;
  Scope scope;  // job: every PE must have the same value
  std::string_view meaning;
};

std::span<const Setting> settings_table();

// `environment` has the format of `environ`. Throws for a bad value; warns of misspelt names.
Settings read_settings(const char* const* environment, std::vector<std::string>& warnings);

// Returns the defaults with only the variable `name` applied, for use before the PEs can
// communicate. Ignores a bad value, which read_settings() reports later.
Settings read_early_setting(const char* name);

// Lists every setting with its value, default and meaning.
std::string describe_settings(const Settings& settings);

// " Also read as SMA_INFO.", with each name between `quote`s; or nothing.
std::string other_names(const Setting& setting, std::string_view quote);

}  // namespace transom
