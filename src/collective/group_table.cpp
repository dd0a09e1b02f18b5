#include "collective/group_table.h"

#include <algorithm>

namespace transom {
namespace {

// A query has one number, so there the call's low bits take the place of the group's.
uint64_t subject_of(GroupId group, uint64_t call) {
  return (static_cast<uint64_t>(group) & ~call_number_bits) | (call & call_number_bits);
}

bool is_named_by(GroupId group, GroupId name) {
  return subject_of(group, 0) == subject_of(name, 0);
}

}  // namespace

std::string group_name(GroupId id, const Members& members) {
  if (id == GroupId::world) return "SHMEM_TEAM_WORLD";
  if (id == GroupId::shared) return "SHMEM_TEAM_SHARED";
  return concat(is_active_set(id) ? "the active set of " : "the team of ",
                Pes{members.ascending_pes()});
}

GroupTable::GroupTable(ControlPlane& control) : control_(control) {
  control.handle(ControlKind::read_group, [this](ControlRequest& request) {
    request.reply(Verdict::yes, payload_of(status(GroupId{request.subject()}, request.subject())));
  });
  control.handle(ControlKind::read_call, [this](ControlRequest& request) {
    request.reply(Verdict::yes, payload_of(record(GroupId{request.subject()}, request.subject())));
  });
}

GroupTable::~GroupTable() {
  control_.handle(ControlKind::read_group, {});
  control_.handle(ControlKind::read_call, {});
}

Query GroupTable::ask_status(int pe, GroupId group, uint64_t call) const {
  return {control_, pe, ControlKind::read_group, subject_of(group, call)};
}

Query GroupTable::ask_record(int pe, GroupId group, uint64_t call) const {
  return {control_, pe, ControlKind::read_call, subject_of(group, call)};
}

std::shared_ptr<CallLog> GroupTable::add(GroupId group, const Members& members) {
  auto log = std::make_shared_for_overwrite<CallLog>();
  const std::lock_guard lock(mutex_);
  groups_.insert_or_assign(group, Entry{members, log});
  return log;
}

// Remembers the group, so that members which still call its collectives can be told why they hang.
void GroupTable::remove(GroupId group) {
  constexpr size_t remembered = 16;  // each keeps its log
  const std::lock_guard lock(mutex_);
  destroyed_balance_ += groups_.at(group).log->balance();
  destroyed_.emplace_back(group, groups_.at(group));
  if (destroyed_.size() > remembered) destroyed_.pop_front();
  groups_.erase(group);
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

// A wait that blocks the PE is removed before the PE's next call, so `calls` and `wait` agree.
GroupStatus GroupTable::status(GroupId group, uint64_t call) const {
  const std::lock_guard lock(mutex_);
  const Entry* entry = find(group);
  // An active set is listed from its first use on.
  if (entry == nullptr && !is_active_set(group)) return {GroupStatus::unknown, {}};
  const uint64_t calls = entry != nullptr ? entry->log->made() : 0;
  const bool has_called = calls >= call_number(call, calls);
  const auto wait = std::ranges::find_if(waits_, [&](const GroupWait& each) {
    return has_called ? is_named_by(each.group, group) : each.blocks_pe || each.finalizing;
  });
  return {calls, wait != waits_.end() ? *wait : GroupWait{}};
}

CallRecord GroupTable::record(GroupId group, uint64_t call) const {
  const std::lock_guard lock(mutex_);
  const Entry* entry = find(group);
  if (entry == nullptr) return {};
  const uint64_t begun = entry->log->begun();
  return entry->log->find(std::min(call_number(call, begun), begun));
}

std::string GroupTable::name(GroupId group) const {
  const std::lock_guard lock(mutex_);
  if (const Entry* entry = find(group)) return group_name(group, entry->members);
  return is_active_set(group) ? "an active set" : "a team";
}

int64_t GroupTable::balance() const {
  const std::lock_guard lock(mutex_);
  int64_t sum = destroyed_balance_;
  for (const auto& [group, entry] : groups_) sum += entry.log->balance();
  return sum;
}

const GroupTable::Entry* GroupTable::find(GroupId group) const {
  const auto live = groups_.lower_bound(GroupId{subject_of(group, 0)});
  if (live != groups_.end() && is_named_by(live->first, group)) return &live->second;
  for (const auto& [id, entry] : destroyed_) {
    if (is_named_by(id, group)) return &entry;
  }
  return nullptr;
}

}  // namespace transom
