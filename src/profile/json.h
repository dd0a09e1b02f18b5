// The profile and its trace as JSON. Both are valid UTF-8 whatever the names in them, and contain
// no "<", so they may stand inside an HTML script element.
#pragma once

#include "profile/job_profile.h"

namespace transom {

std::string profile_json(const JobProfile& profile);

// In the Trace Event Format, which Perfetto reads.
std::string trace_json(const JobProfile& profile);

}  // namespace transom
