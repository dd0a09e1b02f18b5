// Gives a heap more memory on every PE, or on none.
#pragma once

#include <cstddef>
#include <optional>

#include "base/error.h"
#include "base/interval.h"
#include "memory/segment.h"

namespace transom {

class Node;
class Team;

// These are collective over `world`, with the same arguments everywhere. A failure is returned on
// every PE, for the first one that met it to report.

// Whether each PE's host has `size` bytes to spare. It takes none.
std::optional<JobError> check_memory_together(Node& node, Team& world, size_t size);

// On success every PE may use every other's new piece at once.
std::optional<JobError> grow_together(Node& node, Team& world, SegmentId segment, Interval piece);

// Sets `capacity` to what every PE's GPU heap can grow to.
std::optional<JobError> open_gpu_heaps(Node& node, Team& world, size_t& capacity);

}  // namespace transom
