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

// symmetric(), for an array that all of `group` must have.
Address check_array(Runtime& runtime, const Group& group, const char* name, const void* pointer,
                    size_t size, Use access);

// The same, with the common cases inline: a few nanoseconds show in a small collective.
[[gnu::always_inline]] inline Address symmetric_in(Runtime& runtime, const Group& group,
                                                   const char* name, const void* pointer,
                                                   size_t size, Use access) {
  const auto within = [&](uintptr_t offset, const std::atomic<size_t>& limit) {
    const size_t end = limit.load(std::memory_order_relaxed);
    return offset < end && size <= end - offset;
  };
  const auto place = reinterpret_cast<uintptr_t>(pointer);
  if (const uintptr_t offset = place - mapped_table.heap_base;
      within(offset, mapped_table.for_values.heap)) [[likely]] {
    return {SegmentId::heap, offset};
  }
  if (const uintptr_t offset = place - mapped_table.statics_base;
      within(offset, mapped_table.for_values.statics) && group.other_executable() == group.pe()) {
    return {SegmentId::first_static, offset};
  }
  return check_array(runtime, group, name, pointer, size, access);
}

}  // namespace transom::api
