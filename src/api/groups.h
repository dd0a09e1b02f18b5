// Checks of the arguments that name a collective's PEs.
#pragma once

#include <shmemx.h>

#include <optional>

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
    // The caller may free its arrays next, which puts to the living members may still use.
    FirstError().attempt([&] { group.wait(group.transfers().quiet()); });
    return SHMEMX_ERR_PE_FAILED;
  }
}

// The address of `size` bytes, if they lie in a heap or in writable static data.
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
  if (group.other_executable() == group.pe() && !group.checks()) [[likely]] {
    if (const auto address = find_writable(group.segments(), pointer, size)) return *address;
  }
  const Address address = symmetric(runtime, name, pointer, size, access);
  check_reachable(runtime, name, address, group.other_executable());
  return address;
}

}  // namespace transom::api
