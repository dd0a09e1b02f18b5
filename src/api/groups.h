// Checks of the arguments that name a collective's PEs.
#pragma once

#include <shmemx.h>

#include <optional>

#include "api/arguments.h"
#include "api/collectives.h"

namespace transom::api {

// Throws for SHMEM_TEAM_INVALID too.
Group& group_of(Runtime& runtime, shmem_team_t team);

// Throws unless this PE is in the set.
Group& group_of(Runtime& runtime, const ActiveSet& set);

// Runs a collective that has a result. A PE that outlives its peers gets SHMEMX_ERR_PE_FAILED if a
// member has failed.
template <class Body>
int unless_member_fails(Group& group, Body&& body) {
  try {
    return body();
  } catch (const Error&) {
    if (!group.monitor().failed_member()) throw;
    // What was sent to that PE must not fail the next collective, of a team that is whole.
    FirstError().attempt([&] { group.context().quiet(); });
    return SHMEMX_ERR_PE_FAILED;
  }
}

// The place of `size` bytes, if they lie in the heap or in writable static data.
inline std::optional<Address> find_writable(std::span<const Segment* const> segments,
                                            const void* pointer, size_t size) {
  for (size_t index = 0; index < segments.size(); ++index) {
    const Segment& segment = *segments[index];
    const Address address{
        static_cast<SegmentId>(index),
        reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(segment.base())};
    if (!segment.contains(address.offset, size)) continue;
    if (segment.writable() && address.segment != SegmentId::control) return address;
  }
  return std::nullopt;
}

// symmetric(), for an array that all of `group` must have.
inline Address symmetric_in(Runtime& runtime, const Group& group, const char* name,
                            const void* pointer, size_t size, Use access) {
  if (group.stranger() == group.pe() && !group.checks()) [[likely]] {
    if (const auto address = find_writable(group.segments(), pointer, size)) return *address;
  }
  const Address address = symmetric(runtime, name, pointer, size, access);
  check_reachable(runtime, name, address, group.stranger());
  return address;
}

}  // namespace transom::api
