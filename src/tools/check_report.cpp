#include "tools/check_report.h"

#include <array>
#include <cmath>
#include <cstdio>

#include "base/text.h"
#include "base/words.h"

namespace transom {
namespace {

std::string in_column(double number, int decimals) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%10.*f", decimals, number);
  return text.data();
}

}  // namespace

void CheckReport::say(std::string_view line) const {
  if (!prints_) return;
  std::puts(std::string(line).c_str());
  std::fflush(stdout);
}

void CheckReport::say_lines(std::string_view indent, std::string_view text) const {
  for (const std::string_view line : split(text, "\n")) say(concat(indent, line));
}

bool CheckReport::finish() const {
  constexpr size_t most = 30;
  say(problems_.empty() ? "\nno problem found" : "\nproblems");
  for (size_t i = 0; i < std::min(most, problems_.size()); ++i) say("  " + problems_[i]);
  if (problems_.size() > most) say(concat("  and ", problems_.size() - most, " more"));
  return problems_.empty();
}

std::string padded(std::string_view text, size_t width) {
  return concat(text, std::string(text.size() < width ? width - text.size() : 1, ' '));
}

std::string format_latency(double microseconds) { return in_column(microseconds, 2) + " us"; }

std::string format_bandwidth(double megabytes_a_second, unsigned link_megabits) {
  std::string text = in_column(megabytes_a_second, 0) + " MB/s";
  if (link_megabits == 0) return text;
  return concat(text, ", ", std::lround(100 * 8 * megabytes_a_second / link_megabits), "% of ",
                link_megabits, " Mbit/s");
}

std::string list_names(std::span<const std::string> names) {
  constexpr size_t most = 8;
  std::string list;
  for (const std::string& name : names.first(std::min(most, names.size()))) {
    add_item(list, ", ", name);
  }
  return names.size() > most ? concat(list, " and ", names.size() - most, " more") : list;
}

}  // namespace transom
