// This PE's groups and its long waits in them. Other PEs query the table to explain a mismatch, a
// deadlock or a hang.
#pragma once

#include <deque>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "collective/call_log.h"
#include "collective/members.h"
#include "control/query.h"

namespace transom {

// A group has the same id on all its members.
enum class GroupId : uint64_t { none = 0, world = 1 << 16, shared = 2 << 16 };

inline constexpr uint64_t active_set_bit = uint64_t{1} << 63;
inline GroupId team_id(uint64_t hash) { return GroupId{hash & ~active_set_bit}; }
inline GroupId active_set_id(uint64_t hash) { return GroupId{hash | active_set_bit}; }
inline bool is_active_set(GroupId id) { return static_cast<uint64_t>(id) >= active_set_bit; }

// "SHMEM_TEAM_WORLD", "the team of PEs 0, 2"
std::string group_name(GroupId id, const Members& members);

// A wait in a collective.
struct GroupWait {
  GroupId group = GroupId::none;
  CallRecord call;
  int32_t awaited = 0;      // a PE
  bool blocks_pe = false;   // the PE makes no other collective call until the wait is over
  bool finalizing = false;  // the PE will make no further collective call at all
  std::array<char, 96> group_name{};
};

// One PE's answer about one call.
struct GroupStatus {
  static constexpr uint64_t unknown = UINT64_MAX;

  uint64_t calls;  // how many the PE has made in the group
  GroupWait wait;  // its wait in that group if it has made the call, and else what holds it up
};

// Thread-safe.
class GroupTable : Immovable {
 public:
  using WaitHandle = std::list<GroupWait>::iterator;

  explicit GroupTable(ControlPlane& control);
  ~GroupTable();

  std::shared_ptr<CallLog> add(GroupId group, const Members& members);
  void remove(GroupId group);

  WaitHandle add(const GroupWait& wait);
  void mark_blocking(WaitHandle wait);
  void remove(WaitHandle wait);

  // These need only the low bits of `call`. The second gives the last call if that one has not
  // begun.
  GroupStatus status(GroupId group, uint64_t call) const;
  CallRecord record(GroupId group, uint64_t call) const;

  // The same questions to another PE.
  Query ask_status(int pe, GroupId group, uint64_t call) const;
  Query ask_record(int pe, GroupId group, uint64_t call) const;

  // A vaguer one if this PE has never had the group, or has long destroyed it.
  std::string name(GroupId group) const;

  // CallLog::balance() of all groups that there have been.
  int64_t balance() const;

 private:
  struct Entry {
    Members members;
    std::shared_ptr<CallLog> log;
  };

  const Entry* find(GroupId group) const;

  ControlPlane& control_;
  mutable std::mutex mutex_;
  std::map<GroupId, Entry> groups_;
  std::deque<std::pair<GroupId, Entry>> destroyed_;  // the latest
  int64_t destroyed_balance_ = 0;
  std::list<GroupWait> waits_;
};

}  // namespace transom
