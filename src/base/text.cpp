#include "base/text.h"

#include <array>
#include <cstdio>
#include <system_error>

namespace transom {

void append(std::string& text, std::string_view part) { text += part; }

void append(std::string& text, const char* part) { text += part; }

void append(std::string& text, const void* address) {
  std::array<char, 24> digits{};
  std::snprintf(digits.data(), digits.size(), "%p", address);
  text += address == nullptr ? "NULL" : digits.data();
}

void append(std::string& text, Bytes size) {
  static constexpr std::array units{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  while (unit + 1 < units.size() && size.count >> (10 * (unit + 1)) != 0) ++unit;
  const uint64_t scale = uint64_t{1} << (10 * unit);
  std::array<char, 32> digits{};
  std::snprintf(digits.data(), digits.size(), "%.*f %s", size.count % scale == 0 ? 0 : 1,
                static_cast<double>(size.count) / static_cast<double>(scale),
                size.count == 1 ? "byte" : units[unit]);
  text += digits.data();
}

void append(std::string& text, Errno error) { text += std::generic_category().message(error.code); }

}  // namespace transom
