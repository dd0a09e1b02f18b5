// The groups of the deprecated collectives. Creating one needs no communication. A pSync only tells
// the groups of one set of PEs apart, and is never written. Groups are never destroyed, so their
// members keep matching call numbers.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <tuple>

#include "collective/group.h"

namespace transom {

class ActiveSets : Immovable {
 public:
  explicit ActiveSets(const GroupResources& resources) : resources_(resources) {}

  static constexpr size_t sync_size = 1280;  // of a pSync

  // As the program passes it: start, logarithm of the stride, size and pSync.
  using Name = std::tuple<int, int, int, const long*>;

  // The cached group for a `name` that find() saw recently and that needs no new check; or null.
  Group* find_recent(const Name& name) const {
    // Acquire: pairs with find(), which publishes a new group.
    Groups::value_type* entry = recent_[index_of(name)].load(std::memory_order_acquire);
    return entry != nullptr && entry->first == name ? &entry->second : nullptr;
  }

  // Not collective. `name` means `pes`, which include this PE, and the pSync at `sync`.
  Group& find(const Name& name, Triplet pes, Address sync);

 private:
  using Groups = std::map<Name, Group>;

  size_t index_of(const Name& name) const {
    return reinterpret_cast<uintptr_t>(std::get<const long*>(name)) / sync_size % recent_.size();
  }

  const GroupResources& resources_;
  std::array<std::atomic<Groups::value_type*>, 16> recent_{};  // read without the lock
  std::mutex mutex_;
  Groups groups_;
};

}  // namespace transom
