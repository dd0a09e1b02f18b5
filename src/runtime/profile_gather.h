// Brings every PE's profile to PE 0, through a block of the symmetric heap.
#pragma once

#include <optional>

#include "profile/job_profile.h"

namespace transom {

class Runtime;

// Collective. Returns the sum on PE 0, unless the heap has no room, which it then says.
std::optional<JobProfile> gather_profile(Runtime& runtime, const PeProfile& own);

}  // namespace transom
