#include "transport/checks.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>

#include "base/error.h"

namespace transom::test {
namespace {

constexpr size_t period = 65'521;  // a prime

// Patterns are copied from one table, because computing each is slow on an emulated CPU.
const std::vector<std::byte>& noise() {
  static const std::vector<std::byte> table = [] {
    std::minstd_rand random(period);
    std::vector<std::byte> bytes(period);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(1 + random() % 255);
    return bytes;
  }();
  return table;
}

size_t start_of(uint64_t seed) { return seed * 7919 % period; }

}  // namespace

void fill(std::span<std::byte> bytes, uint64_t seed) {
  for (size_t from = start_of(seed); !bytes.empty(); from = 0) {
    const size_t size = std::min(bytes.size(), period - from);
    std::memcpy(bytes.data(), &noise()[from], size);
    bytes = bytes.subspan(size);
  }
}

// It appends, since an unoptimised build with a sanitizer would zero a sized vector byte by byte.
std::vector<std::byte> pattern(size_t size, uint64_t seed) {
  std::vector<std::byte> bytes;
  bytes.reserve(size);
  for (size_t from = start_of(seed); bytes.size() < size; from = 0) {
    const std::byte* part = &noise()[from];
    bytes.insert(bytes.end(), part, part + std::min(size - bytes.size(), period - from));
  }
  return bytes;
}

testing::AssertionResult same(std::span<const std::byte> actual,
                              std::span<const std::byte> wanted) {
  // The copy keeps the evidence, should the bytes that are missing arrive a moment later.
  const std::vector<std::byte> seen(actual.begin(), actual.end());
  if (seen.size() == wanted.size() &&
      (seen.empty() || std::memcmp(seen.data(), wanted.data(), seen.size()) == 0)) {
    return testing::AssertionSuccess();
  }
  const auto first = std::mismatch(seen.begin(), seen.end(), wanted.begin(), wanted.end()).first;
  return testing::AssertionFailure()
         << "byte " << first - seen.begin() << " of " << seen.size() << " is the first to differ";
}

testing::AssertionResult holds(std::span<const std::byte> actual, uint64_t seed) {
  const std::vector<std::byte> seen(actual.begin(), actual.end());
  return same(seen, pattern(seen.size(), seed));
}

testing::AssertionResult mentions(const std::string& text, std::string_view words) {
  if (text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << text << "\" lacks \"" << words << '"';
}

Mapping map_pattern(size_t size, uint64_t seed, int protection) {
  void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) fail("cannot map ", Bytes{size}, ": ", Errno{errno});
  Mapping mapping(base, size);
  fill(mapping.range(), seed);
  mprotect(base, size, protection);
  return mapping;
}

}  // namespace transom::test
