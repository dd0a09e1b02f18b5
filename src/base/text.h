// Builds messages from their parts: concat("cannot pin ", Bytes{size}, " on ", name).
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace transom {

// A size that prints with a unit: "512 MiB".
struct Bytes {
  uint64_t count;
};

// "2 s", "0.25 s"
struct Seconds {
  std::chrono::duration<double> time;
};

// Prints ascending PE numbers as "PE 3" or "PEs 0, 2-5". A long list is truncated.
struct Pes {
  std::span<const int> numbers;
};

// An errno value that prints as its description.
struct Errno {
  int code;
};

void append(std::string& text, std::string_view part);
void append(std::string& text, const char* part);
void append(std::string& text, const void* address);
void append(std::string& text, Bytes size);
void append(std::string& text, Seconds seconds);
void append(std::string& text, Pes pes);
void append(std::string& text, Errno error);

template <std::integral Number>
void append(std::string& text, Number number) {
  text += std::to_string(number);
}

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append(text, parts), ...);
  return text;
}

// Appends the parts to `list` as one item.
template <class... Parts>
void add_item(std::string& list, std::string_view separator, const Parts&... parts) {
  if (!list.empty()) list += separator;
  (append(list, parts), ...);
}

}  // namespace transom
