#include "collective/active_sets.h"

namespace transom {

Group& ActiveSets::find(const Name& name, Triplet pes, Address sync) {
  uint64_t hash = mix_in(static_cast<uint64_t>(sync.segment), sync.offset);
  for (const int number : {pes.start, std::get<1>(name), pes.size}) hash = mix_in(hash, number);
  const std::lock_guard lock(mutex_);
  Groups::value_type& entry =
      *groups_.try_emplace(name, resources_, Members(pes), active_set_id(hash)).first;
  recent_[index_of(name)].store(&entry, std::memory_order_release);
  return entry.second;
}

}  // namespace transom
