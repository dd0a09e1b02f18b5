#include "core/group_table.h"

#include "route/node.h"

namespace transom {

GroupTable::GroupTable(Node& node) : node_(node) {
  node.set_group_reader([this](uint64_t group) { return reply_of(standing(GroupId{group})); });
}

GroupTable::~GroupTable() { node_.set_group_reader({}); }

void GroupTable::add(GroupId group, const std::atomic<uint64_t>& rounds) {
  const std::lock_guard lock(mutex_);
  rounds_[group] = &rounds;
}

// Other members may yet call a collective of that team, and would wait for this PE for ever.
void GroupTable::remove(GroupId group) {
  constexpr size_t remembered = 64;
  const std::lock_guard lock(mutex_);
  destroyed_.emplace_back(group, rounds_of(group));
  if (destroyed_.size() > remembered) destroyed_.pop_front();
  rounds_.erase(group);
}

GroupTable::WaitHandle GroupTable::add(const GroupWait& wait) {
  const std::lock_guard lock(mutex_);
  return waits_.insert(waits_.end(), wait);
}

void GroupTable::mark_blocking(WaitHandle wait) {
  const std::lock_guard lock(mutex_);
  wait->blocks_pe = true;
}

void GroupTable::remove(WaitHandle wait) {
  const std::lock_guard lock(mutex_);
  waits_.erase(wait);
}

// A thread removes its wait before it enters another round, so the two parts agree.
Standing GroupTable::standing(GroupId group) const {
  const std::lock_guard lock(mutex_);
  Standing standing{rounds_of(group), {}};
  for (const GroupWait& wait : waits_) {
    if (standing.wait.group != group) standing.wait = wait;
  }
  return standing;
}

uint64_t GroupTable::rounds_of(GroupId group) const {
  if (const auto live = rounds_.find(group); live != rounds_.end()) {
    return live->second->load(std::memory_order_relaxed);
  }
  for (const auto& [id, rounds] : destroyed_) {
    if (id == group) return rounds;
  }
  // An active set is listed from its first use on.
  return is_active_set(group) ? 0 : Standing::unknown;
}

}  // namespace transom
