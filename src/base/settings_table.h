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
    std::string accepted;  // for people
    std::function<void(Settings&, std::string_view)> parse;
    std::function<std::string(const Settings&)> print;
    bool empty_is_set = false;
  };
  enum class Scope : uint8_t { pe, job };

  std::vector<std::string_view> names;  // the first one that is set counts
  Value value;
  Scope scope;  // job: every PE must have the same value
  std::string_view meaning;
};

std::span<const Setting> settings_table();

// `environment` is as `environ`. Throws for a bad value, and warns of names that look misspelt.
Settings read_settings(const char* const* environment, std::vector<std::string>& warnings);

// The defaults, but for the variable `name`, which is needed before the PEs can agree on anything.
// A bad value is left for read_settings() to refuse.
Settings read_early_setting(const char* name);

// Every setting with its value, default and meaning, in lines for people.
std::string describe_settings(const Settings& settings);

// " Also read as SMA_INFO.", with each name between `quote`s; or nothing.
std::string other_names(const Setting& setting, std::string_view quote);

}  // namespace transom
