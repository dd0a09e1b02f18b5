// Data to move, and assertions about what arrived.
#pragma once

#include <gtest/gtest.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/owned.h"
#include "base/text.h"

namespace transom::test {

// Bytes that differ with the seed, and that a shift by any fragment's size would change.
std::vector<std::byte> pattern(size_t size, uint64_t seed);
void fill(std::span<std::byte> bytes, uint64_t seed);

testing::AssertionResult same(std::span<const std::byte> actual, std::span<const std::byte> wanted);
testing::AssertionResult holds(std::span<const std::byte> actual, uint64_t seed);
testing::AssertionResult mentions(const std::string& text, std::string_view words);

// Fresh pages with a pattern.
Mapping map_pattern(size_t size, uint64_t seed, int protection = PROT_READ | PROT_WRITE);

}  // namespace transom::test
