// Checks of the arguments that name a collective's PEs.
#pragma once

#include <shmemx.h>

#include "api/arguments.h"
#include "api/collectives.h"

namespace transom::api {

// Throws for an invalid handle, including SHMEM_TEAM_INVALID.
Group& group_of(Runtime& runtime, shmem_team_t team);

// Throws unless this PE is in the set.
Group& group_of(Runtime& runtime, const ActiveSet& set);

// Runs a collective that returns a status. If a member has failed and this PE survives failures,
// returns SHMEMX_ERR_PE_FAILED.
template <class Body>
int unless_member_fails(Group& group, Body&& body) {
  try {
    return body();
  } catch (const Error&) {
    if (!group.monitor().failed_member()) throw;
    return SHMEMX_ERR_PE_FAILED;
  }
}

}  // namespace transom::api
