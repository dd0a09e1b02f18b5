// The groups of the deprecated collectives. They signal through the program's pSync, so one costs
// no agreement and no symmetric memory. Each is kept, because its members count their messages
// alike; that makes it safe to reuse a pSync at once.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <tuple>

#include "core/team_group.h"

namespace transom {

class ActiveSets : Immovable {
 public:
  explicit ActiveSets(const Fabric& fabric) : fabric_(fabric) {}

  // Local. This PE is one of `pes`, and `sync` has small_board_size bytes.
  Group& find(Triplet pes, Address sync);

 private:
  using Key = std::tuple<uint64_t, SegmentId, int, int, int>;
  using Groups = std::map<Key, Group>;

  const Fabric& fabric_;
  std::array<std::atomic<Groups::value_type*>, 16> recent_{};  // read without the lock
  std::mutex mutex_;
  Groups groups_;
};

}  // namespace transom
