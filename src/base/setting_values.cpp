#include "base/setting_values.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/ip_address.h"
#include "base/words.h"

namespace transom {
namespace {

constexpr std::string_view list_separators = ", \t";
constexpr std::string_view size_suffixes = "kmgt";

std::optional<size_t> position_among(std::string_view text, std::string_view choices) {
  std::string word = lower_case(text);
  std::replace(word.begin(), word.end(), '_', '-');
  const auto words = split(choices, list_separators);
  const auto found = std::find(words.begin(), words.end(), word);
  if (found == words.end()) return std::nullopt;
  return found - words.begin();
}

// Empty for "auto".
std::vector<std::string> parse_list(std::string_view text) {
  if (position_among(text, "auto")) return {};
  const auto items = split(text, list_separators);
  return {items.begin(), items.end()};
}

}  // namespace

bool parse_switch(std::string_view text) {
  if (position_among(text, "1, yes, y, on, true")) return true;
  if (position_among(text, "0, no, n, off, false")) return false;
  fail("use 1, yes or on, or 0, no or off");
}

unsigned parse_number(std::string_view text, unsigned least, unsigned most) {
  if (const auto number = number_between(text, least, most)) return *number;
  fail("use a whole number from ", least, " to ", most);
}

double parse_seconds(std::string_view text) {
  if (position_among(text, "off, no, never, false")) return 0;
  if (text.starts_with('+')) text.remove_prefix(1);
  double seconds = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  const std::string_view unit = trim(text.substr(static_cast<size_t>(end - text.data())));
  if (error != std::errc{} || !(unit.empty() || position_among(unit, "s, sec")) ||
      !(seconds >= 0 && seconds <= 1e6)) {
    fail("use a number of seconds up to 1000000, such as 30 or 2.5");
  }
  return seconds;
}

std::string print_seconds(double seconds) {
  return seconds == 0 ? "off" : concat(Seconds{std::chrono::duration<double>(seconds)});
}

unsigned parse_timeout(std::string_view text) {
  const double seconds = parse_seconds(text);
  if (seconds < 1) fail("use a number of seconds from 1 to 1000000");
  return static_cast<unsigned>(std::ceil(seconds));
}

size_t parse_size(std::string_view text, size_t least, size_t most) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  // Unlike strtod, this ignores the program's locale.
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string rest = lower_case(trim(text.substr(static_cast<size_t>(end - text.data()))));
  // Whatever follows the first suffix is ignored.
  const size_t suffix = rest.empty() ? 0 : size_suffixes.find(rest[0]);
  if (error == std::errc::invalid_argument || suffix == std::string_view::npos ||
      std::signbit(number) || std::isnan(number)) {
    fail("use a number of bytes with an optional K, M, G or T, such as 512M or 1.5G");
  }
  const double size =
      std::ceil(std::ldexp(number, rest.empty() ? 0 : 10 * (static_cast<int>(suffix) + 1)));
  if (error != std::errc{} || size < static_cast<double>(least) ||
      size > static_cast<double>(most)) {
    fail("use a size from ", Bytes{least}, " to ", Bytes{most});
  }
  return static_cast<size_t>(size);
}

std::string print_size(size_t size) {
  size_t steps = 0;
  for (; size != 0 && size % KiB == 0 && steps < size_suffixes.size(); ++steps) size /= KiB;
  return concat(size, steps == 0 ? "" : std::string_view("KMGT").substr(steps - 1, 1));
}

size_t parse_choice(std::string_view text, std::string_view choices) {
  if (const auto position = position_among(text, choices)) return *position;
  fail("use one of ", choices);
}

std::string print_choice(size_t position, std::string_view choices) {
  return std::string(split(choices, list_separators).at(position));
}

Transports parse_transports(std::string_view text) {
  const auto names = split(text, list_separators);
  if (names.empty() || position_among(text, "all, auto")) return {};
  Transports transports{.shm = false, .verbs = false, .tcp = false, .chosen = true};
  for (const std::string_view name : names) {
    const std::string word = lower_case(name);
    if (word == "shm") {
      transports.shm = true;
    } else if (word == "verbs") {
      transports.verbs = true;
    } else if (word == "tcp") {
      transports.tcp = true;
    } else {
      fail("there is no transport ", name, "; list any of shm, verbs and tcp");
    }
  }
  return transports;
}

std::string print_transports(const Transports& transports) {
  if (!transports.chosen) return "all";
  std::vector<std::string> names;
  if (transports.shm) names.emplace_back("shm");
  if (transports.verbs) names.emplace_back("verbs");
  if (transports.tcp) names.emplace_back("tcp");
  return print_list(names);
}

PortRange parse_ports(std::string_view text) {
  if (position_among(text, "auto, 0")) return {};
  const size_t dash = text.find('-');
  const auto first = number_between(text.substr(0, dash), 1, UINT16_MAX);
  const auto last = number_between(text.substr(dash + 1), first.value_or(1), UINT16_MAX);
  if (!first || !last) fail("use a port from 1 to 65535, or a rising range such as 7000-7099");
  return {static_cast<uint16_t>(*first), static_cast<uint16_t>(*last)};
}

std::string print_ports(PortRange ports) {
  if (ports.first == 0) return "auto";
  return ports.first == ports.last ? concat(ports.first) : concat(ports.first, "-", ports.last);
}

std::vector<std::string> parse_interfaces(std::string_view text) {
  auto items = parse_list(text);
  for (const std::string& item : items) {
    if (item.find('/') != std::string::npos && !Subnet::parse(item)) {
      fail(item, " is no subnet; list names such as eth0, or subnets such as 10.1.0.0/16");
    }
  }
  return items;
}

std::vector<std::string> parse_devices(std::string_view text) {
  auto items = parse_list(text);
  for (const std::string& item : items) {
    const size_t colon = item.find(':');
    if (colon == std::string::npos) continue;
    if (colon == 0 || !number_between(item.substr(colon + 1), 1, UINT8_MAX)) {
      fail(item, " is no device and port; list names such as mlx5_0 or mlx5_0:1");
    }
  }
  return items;
}

std::string print_list(std::span<const std::string> items) {
  std::string text;
  for (const std::string& item : items) add_item(text, ",", item);
  return items.empty() ? "auto" : text;
}

}  // namespace transom
