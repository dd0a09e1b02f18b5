// Brings every PE's profile to PE 0. It travels in messages, since the heap may be full.
#pragma once

#include <optional>

#include "profile/job_profile.h"

namespace transom {

class Runtime;

// Collective. Returns the sum on PE 0.
std::optional<JobProfile> gather_profile(Runtime& runtime, const PeProfile& own);

}  // namespace transom
