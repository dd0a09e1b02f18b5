// Makes a segment larger on every PE, or on none.
#pragma once

#include <cstddef>
#include <optional>

#include "base/error.h"
#include "memory/segment.h"

namespace transom {

class Node;
class Team;

// Collective over `world`. `size` is the segment's new size, the same everywhere. On success every
// PE may use every other's new piece at once. A failure is returned on every PE, for the first one
// that met it to report.
std::optional<JobError> grow_together(Node& node, Team& world, SegmentId segment, size_t size);

// Collective over `world`. Sets `capacity` to what every PE's GPU heap can grow to, or returns a
// failure as grow_together() does.
std::optional<JobError> open_gpu_heaps(Node& node, Team& world, size_t& capacity);

}  // namespace transom
