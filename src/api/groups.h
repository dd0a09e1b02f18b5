// Checks of the arguments that name a collective's PEs.
#pragma once

#include "api/arguments.h"
#include "api/collectives.h"

namespace transom::api {

// Throws for SHMEM_TEAM_INVALID too.
Group& group_of(Runtime& runtime, shmem_team_t team);

// Throws unless this PE is in the set.
Group& group_of(Runtime& runtime, const ActiveSet& set);

// symmetric(), for an array that all of `group` must have.
Address symmetric_in(Runtime& runtime, const Group& group, const char* name, const void* pointer,
                     size_t size, Access access);

}  // namespace transom::api
