// Finds PEs that wait for each other in collectives of different groups, or for a finalizing PE.
//
// A PE cannot leave a round before every member has entered it. The search follows the awaited
// member to the round that blocks it, then to a member missing from that round, and so on. A chain
// that returns to this PE is a deadlock, however slow the PEs or the network are.
#pragma once

#include <optional>
#include <string>

#include "collective/group_resources.h"
#include "collective/group_table.h"
#include "control/query.h"

namespace transom {

// Each long wait has its own detector.
class DeadlockDetector {
 public:
  DeadlockDetector(const GroupResources& resources, const GroupWait& own)
      : resources_(resources), own_(own) {}

  // Call this often; it never blocks. Throws if it finds a deadlock.
  void step(Clock::duration waited);

 private:
  void ask(int pe);
  void follow(int pe, const GroupStatus& status);

  const GroupResources& resources_;
  const GroupWait& own_;
  Clock::duration next_search_ = std::chrono::milliseconds(500);

  // The search that is under way.
  std::optional<Query> query_;
  int asked_ = 0;
  unsigned hops_ = 0;
  GroupWait last_;     // the last wait in the chain
  std::string chain_;  // the chain as text for the error message
};

}  // namespace transom
