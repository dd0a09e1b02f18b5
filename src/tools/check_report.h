// What `transom-info --check` prints. Every PE has one, and only the first PE's prints.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace transom {

class CheckReport {
 public:
  explicit CheckReport(bool prints) : prints_(prints) {}

  // At once, so that a check which hangs or crashes shows how far it came.
  void say(std::string_view line) const;
  void say_lines(std::string_view indent, std::string_view text) const;

  void add_problem(std::string problem) { problems_.push_back(std::move(problem)); }

  // Lists the problems, and returns whether there were none.
  bool finish() const;

 private:
  bool prints_;
  std::vector<std::string> problems_;
};

// Filled up with blanks to a column's width.
std::string padded(std::string_view text, size_t width);

// "      2.10 us"
std::string format_latency(double microseconds);

// "     11800 MB/s, 94% of 100000 Mbit/s", or without a link's rate only the first part.
std::string format_bandwidth(double megabytes_a_second, unsigned link_megabits);

// "h1, h2, h3", or the first few "and 504 more".
std::string list_names(std::span<const std::string> names);

}  // namespace transom
