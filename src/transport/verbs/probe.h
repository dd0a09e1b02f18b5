// Tests a port's features by using them, since some devices claim features that do not work.
#pragma once

#include "transport/verbs/rail.h"

namespace transom::verbs {

// Throws if the port cannot even carry a write to itself.
Rail::Findings probe_port(const Rail& rail);

// Whether memory that is paged on demand really carries data.
bool probe_paging(const Rail& rail);

}  // namespace transom::verbs
