#include "base/text.h"

#include <array>
#include <charconv>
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

void append(std::string& text, Seconds seconds) {
  std::array<char, 32> digits{};
  text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(),
                                           seconds.time.count(), std::chars_format::general, 7)
                                 .ptr);
  text += " s";
}

void append(std::string& text, Pes pes) {
  constexpr size_t most_runs = 16;
  const std::span<const int> numbers = pes.numbers;
  text += numbers.size() == 1 ? "PE " : "PEs ";
  size_t first = 0;
  for (size_t runs = 0; first < numbers.size() && runs < most_runs; ++runs) {
    size_t last = first;
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    if (last == first + 1) last = first;
    text += concat(first == 0 ? "" : ", ", numbers[first]);
    if (last > first) text += concat("-", numbers[last]);
    first = last + 1;
  }
  if (first < numbers.size()) text += concat(" and ", numbers.size() - first, " more");
}

void append(std::string& text, Errno error) { text += std::generic_category().message(error.code); }

}  // namespace transom
