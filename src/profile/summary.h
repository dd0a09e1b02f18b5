// What a profile says, in words.
#pragma once

#include "profile/job_profile.h"

namespace transom {

// A sentence for each site that takes much of the run for a plain reason, the longest first.
std::vector<std::string> advice_on(const JobProfile& profile);

// A few lines for the end of the job's output.
std::string summary_of(const JobProfile& profile);

}  // namespace transom
