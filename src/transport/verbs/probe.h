// Finds out what a port can do by doing it, since some devices claim more.
#pragma once

#include "transport/verbs/rail.h"

namespace transom::verbs {

// Whether a type 2B window can be bound. Throws if the port cannot even carry a write to itself.
bool probe_windows(const Rail& rail);

// Whether memory that is paged on demand really carries data.
bool probe_paging(const Rail& rail);

std::unique_ptr<Sounding> make_sounding(const Rail& rail);

}  // namespace transom::verbs
