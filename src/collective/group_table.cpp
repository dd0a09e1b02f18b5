#include "collective/group_table.h"

#include "control/control_plane.h"

namespace transom {

GroupTable::GroupTable(ControlPlane& control) : control_(control) {
  control.handle(ControlKind::read_group, [this](ControlRequest& request) {
    request.reply(Verdict::yes, payload_of(status(GroupId{request.subject()})));
  });
}

GroupTable::~GroupTable() { control_.handle(ControlKind::read_group, {}); }

void GroupTable::add(GroupId group, const std::atomic<uint64_t>& rounds) {
  const std::lock_guard lock(mutex_);
  rounds_[group] = &rounds;
}

// Remembers the group, so that members which still call its collectives can be told why they hang.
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

// A thread removes its wait before it enters another round, so `rounds` and `wait` are consistent.
GroupStatus GroupTable::status(GroupId group) const {
  const std::lock_guard lock(mutex_);
  GroupStatus status{rounds_of(group), {}};
  for (const GroupWait& wait : waits_) {
    if (status.wait.group != group) status.wait = wait;
  }
  return status;
}

uint64_t GroupTable::rounds_of(GroupId group) const {
  if (const auto live = rounds_.find(group); live != rounds_.end()) {
    return live->second->load(std::memory_order_relaxed);
  }
  for (const auto& [id, rounds] : destroyed_) {
    if (id == group) return rounds;
  }
  // An active set is listed from its first use on.
  return is_active_set(group) ? 0 : GroupStatus::unknown;
}

}  // namespace transom
