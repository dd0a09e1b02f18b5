// Splitting, parsing and matching text.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace transom {

std::string_view trim(std::string_view text);

// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// Converts ASCII letters only, regardless of the program's locale.
std::string lower_case(std::string_view text);

// Returns nullopt unless all of `text` is a number from `least` to `most`.
std::optional<unsigned> number_between(std::string_view text, unsigned least, unsigned most);

// `pattern` may hold shell wildcards: "eth*".
bool matches_pattern(const std::string& name, const std::string& pattern);

// How many letters must be added, removed, changed or swapped to turn one into the other.
size_t edit_distance(std::string_view one, std::string_view other);

}  // namespace transom
