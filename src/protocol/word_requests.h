// The loop in which a target executes WordRequests.
#pragma once

#include "protocol/wire.h"

#include "memory/segment.h"

namespace transom {

// The most that one request fetches.
inline constexpr size_t max_word = sizeof(uint64_t);

// Executes the whole requests at the front of `requests` that are like the first, and takes them
// off. What they fetch goes to the front of `results`, likewise. It stops at one that lies outside
// `segment`, or for whose result there is no room. Throws if there is no such operation.
void execute_words(std::span<const std::byte>& requests, std::span<std::byte> segment,
                   std::span<std::byte>& results);
void execute_words(std::span<const std::byte>& requests, const HostSegment& segment,
                   std::span<std::byte>& results);

}  // namespace transom
