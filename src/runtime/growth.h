// Gives a heap more memory on every PE, or on none.
#pragma once

#include <cstddef>
#include <optional>

#include "base/error.h"
#include "base/interval.h"
#include "memory/segment.h"
#include "progress/async.h"

namespace transom {

class LocalPe;
class Team;

// These tasks are collective over `world`, and take the same arguments on every PE. A failure
// is returned on every PE, and the lowest PE that failed reports it.

// Checks that each PE's host has `size` bytes to spare, without allocating them.
Async<std::optional<JobError>> check_memory_together(LocalPe& local, Team& world, size_t size);

// On success every PE may use every other's new piece at once.
Async<std::optional<JobError>> grow_together(LocalPe& local, Team& world, SegmentId segment,
                                             Interval piece);

// Opens every PE's GPU heap, and sets `capacity` to the smallest of their capacities.
Async<std::optional<JobError>> open_gpu_heaps(LocalPe& local, Team& world, size_t& capacity);

}  // namespace transom
