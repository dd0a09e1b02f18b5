// Finds PEs that wait for each other in collectives of different groups, or for one that finalizes.
//
// A PE cannot leave a round before every member has entered it. So if a member has not, and is
// itself held in another round, follow that round to a member that has not entered it, and so on. A
// chain that comes back is a deadlock, however slow the PEs or the network are.
#pragma once

#include <optional>
#include <string>

#include "core/group_table.h"
#include "route/query.h"

namespace transom {

// Of one wait.
class DeadlockDetector {
 public:
  DeadlockDetector(Node& node, const GroupTable& table, const GroupWait& own)
      : node_(node), table_(table), own_(own) {}

  // Call it often; it never blocks. Throws if it finds one.
  void step(Clock::duration waited);

 private:
  void ask(int pe);
  void follow(int pe, const Standing& standing);

  Node& node_;
  const GroupTable& table_;
  const GroupWait& own_;
  Clock::duration next_search_ = std::chrono::milliseconds(500);

  // The search that is under way.
  std::optional<Query> query_;
  int asked_ = 0;
  unsigned hops_ = 0;
  GroupWait last_;     // of the chain
  std::string chain_;  // for people
};

}  // namespace transom
