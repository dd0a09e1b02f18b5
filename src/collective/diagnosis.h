// Finds out whether a wait in a collective can ever end, by asking other PEs' group tables.
#pragma once

#include "collective/group_resources.h"
#include "progress/async.h"

namespace transom {

// What is known of a long wait. Its owner keeps it up to date.
struct Symptoms {
  GroupWait wait;
  bool has_refused = false;  // a message of the awaited PE, which belongs to another call
};

// Looks again and again, and ends only by throwing: for calls that differ between this PE and the
// awaited one, and for PEs that wait for each other in different groups or for a finalizing PE.
Async<> diagnose(const GroupResources& resources, const Symptoms& symptoms);

// For a job that is finalizing with messages that nobody received. A PE that has one throws, and
// the others wait for the job's end.
[[noreturn]] void report_stray_message(const GroupResources& resources);

}  // namespace transom
