#include "core/team_active_sets.h"

namespace transom {

Group& ActiveSets::find(Triplet pes, Address sync) {
  const Key key{sync.offset, sync.segment, pes.start, pes.stride, pes.size};
  auto& recent = recent_[sync.offset / small_board_size % recent_.size()];
  // Acquire: pairs with the store below, which publishes a new group.
  Groups::value_type* entry = recent.load(std::memory_order_acquire);
  if (entry == nullptr || entry->first != key) [[unlikely]] {
    const BoardSite site{.start = sync, .size = small_board_size, .borrowed = true};
    const std::lock_guard lock(mutex_);
    entry = &*groups_.try_emplace(key, fabric_, Members(pes), site).first;
    recent.store(entry, std::memory_order_release);
  }
  return entry->second;
}

}  // namespace transom
