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
  explicit ActiveSets(const Surroundings& surroundings) : surroundings_(surroundings) {}

  // As the program passes it: start, logarithm of the stride, size and pSync.
  using Name = std::tuple<int, int, int, const long*>;

  // The group of a name that find() was given lately, which spares checking it again; or null.
  Group* find_recent(const Name& name) const {
    // Acquire: pairs with find(), which publishes a new group.
    Groups::value_type* entry = recent_[index_of(name)].load(std::memory_order_acquire);
    return entry != nullptr && entry->first == name ? &entry->second : nullptr;
  }

  // Local. `name` stands for `pes`, this PE among them, and for small_board_size bytes at `sync`.
  Group& find(const Name& name, Triplet pes, Address sync);

 private:
  using Groups = std::map<Name, Group>;

  size_t index_of(const Name& name) const {
    return reinterpret_cast<uintptr_t>(std::get<const long*>(name)) / small_board_size %
           recent_.size();
  }

  const Surroundings& surroundings_;
  std::array<std::atomic<Groups::value_type*>, 16> recent_{};  // read without the lock
  std::mutex mutex_;
  Groups groups_;
};

}  // namespace transom
