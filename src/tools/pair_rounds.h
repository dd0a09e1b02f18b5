// The rounds in which `transom-info --check` tries pairs of hosts, and what it says of them.
#pragma once

#include "tools/check_plan.h"
#include "tools/host_check.h"

namespace transom {

// Collective; throws JobError. Returns the pairs that have NICs and no problem.
std::vector<PePair> check_pairs(Bootstrap& bootstrap, const Settings& settings,
                                std::span<const HostReport> hosts, CheckReport& report);

}  // namespace transom
