#include "base/setting_values.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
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

Selection parse_selection(std::string_view text) {
  Selection selection;
  if (position_among(text, "auto, all")) return selection;
  std::vector<std::string>* list = &selection.wanted;
  for (std::string_view item : split(text, list_separators)) {
    if (item.starts_with('^')) {
      list = &selection.excluded;
      item.remove_prefix(1);
    }
    if (!item.empty()) list->emplace_back(item);
  }
  if (list == &selection.excluded && list->empty()) {
    fail("nothing follows the ^; list what is to be left out after it");
  }
  return selection;
}

std::optional<double> seconds_in(std::string_view unit) {
  static constexpr std::array<std::pair<const char*, double>, 4> units{
      {{"ms, msec, msecs, millisecond, milliseconds", 1e-3},
       {"s, sec, secs, second, seconds", 1},
       {"m, min, mins, minute, minutes", 60},
       {"h, hr, hrs, hour, hours", 3600}}};
  if (unit.empty()) return 1;
  for (const auto& [names, seconds] : units) {
    if (position_among(unit, names)) return seconds;
  }
  return std::nullopt;
}

bool& transport_named(Transports& transports, const std::string& name) {
  const std::string word = lower_case(name);
  if (word == "shm") return transports.shm;
  if (word == "verbs") return transports.verbs;
  if (word == "tcp") return transports.tcp;
  fail("there is no transport ", name, "; list any of shm, verbs and tcp");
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

// Tools print a key in hexadecimal, with or without the bit of membership.
std::optional<unsigned> parse_partition(std::string_view text) {
  const std::string lower = lower_case(text);
  if (lower == "auto") return std::nullopt;
  const bool is_hexadecimal = lower.starts_with("0x");
  const char* last = lower.data() + lower.size();
  uint16_t key = 0;
  const auto [end, error] =
      std::from_chars(lower.data() + (is_hexadecimal ? 2 : 0), last, key, is_hexadecimal ? 16 : 10);
  if (error != std::errc{} || end != last || (key & 0x7fff) == 0) {
    fail("use auto, or a key from 0x0001 to 0xffff that the port's pkeys list");
  }
  return key & 0x7fff;
}

std::string print_partition(std::optional<unsigned> partition) {
  if (!partition) return "auto";
  std::array<char, 16> text{};
  std::snprintf(text.data(), text.size(), "0x%04x", *partition);
  return text.data();
}

double parse_seconds(std::string_view text) {
  if (position_among(text, "off, no, n, never, false")) return 0;
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::optional<double> unit =
      seconds_in(trim(text.substr(static_cast<size_t>(end - text.data()))));
  if (error != std::errc{} || !unit || !(number >= 0 && number * *unit <= 1e6)) {
    fail("use a time of up to 1000000 seconds, such as 30, 2.5s, 500ms or 5m");
  }
  return number * *unit;
}

double parse_hang_report(std::string_view text) {
  return position_among(text, "on, yes, y, true") ? Settings().hang_report : parse_seconds(text);
}

std::string print_seconds(double seconds) {
  return seconds == 0 ? "off" : concat(Seconds{std::chrono::duration<double>(seconds)});
}

double parse_time_or_auto(std::string_view text) {
  if (position_among(text, "auto")) return 0;
  const double seconds = parse_seconds(text);
  if (seconds == 0) fail("use auto, or a time such as 500ms");
  return seconds;
}

std::string print_time_or_auto(double seconds) {
  return seconds == 0 ? "auto" : print_seconds(seconds);
}

unsigned parse_timeout(std::string_view text) {
  const double seconds = parse_seconds(text);
  if (seconds < 1) fail("use a time from 1 to 1000000 seconds");
  return static_cast<unsigned>(std::ceil(seconds));
}

size_t parse_size(std::string_view text, size_t least, size_t most) {
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  // Unlike strtod, this ignores the program's locale.
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  std::string rest = lower_case(trim(text.substr(static_cast<size_t>(end - text.data()))));
  if (position_among(rest, "b, byte, bytes")) rest.clear();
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
  const Selection names = parse_selection(text);
  const bool all = names.wanted.empty();
  Transports transports{.shm = all, .verbs = all, .tcp = all, .chosen = !all};
  for (const std::string& name : names.wanted) transport_named(transports, name) = true;
  for (const std::string& name : names.excluded) transport_named(transports, name) = false;
  return transports;
}

std::string print_transports(const Transports& transports) {
  Selection names;
  for (const auto& [name, allowed] :
       {std::pair("shm", transports.shm), {"verbs", transports.verbs}, {"tcp", transports.tcp}}) {
    if (allowed && transports.chosen) names.wanted.emplace_back(name);
    if (!allowed && !transports.chosen) names.excluded.emplace_back(name);
  }
  return names.empty() ? "all" : print_selection(names);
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

Selection parse_interfaces(std::string_view text) {
  Selection selection = parse_selection(text);
  for (const std::string& item : selection.items()) {
    if (item.find('/') != std::string::npos && !Subnet::parse(item)) {
      fail(item, " is no subnet; list names such as eth0, or subnets such as 10.1.0.0/16");
    }
  }
  return selection;
}

Selection parse_devices(std::string_view text) {
  Selection selection = parse_selection(text);
  for (const std::string& item : selection.items()) {
    const size_t colon = item.find(':');
    if (colon == std::string::npos || item.substr(colon) == ":*") continue;
    if (colon == 0 || !number_between(item.substr(colon + 1), 1, UINT8_MAX)) {
      fail(item, " is no device and port; list names such as mlx5_0 or mlx5_0:1");
    }
  }
  return selection;
}

std::string print_selection(const Selection& selection) {
  std::string text;
  for (const std::string& item : selection.wanted) add_item(text, ",", item);
  for (const std::string& item : selection.excluded) add_item(text, ",", "^", item);
  return selection.empty() ? "auto" : text;
}

}  // namespace transom
