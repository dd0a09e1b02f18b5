// Records how many rounds this PE has entered in each group, and its long waits in collectives.
// Other PEs query the table to explain a mismatch, a deadlock or a hang.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <mutex>

#include "base/owned.h"

namespace transom {

class ControlPlane;

// A group has the same id on all its members.
enum class GroupId : uint64_t { none = 0, world = 2, shared = 4 };

inline GroupId team_id(uint64_t hash) { return GroupId{hash & ~uint64_t{1}}; }
inline GroupId active_set_id(uint64_t hash) { return GroupId{hash | 1}; }
inline bool is_active_set(GroupId id) { return static_cast<uint64_t>(id) % 2 == 1; }

// A wait in a collective.
struct GroupWait {
  using Text = std::array<char, 104>;

  GroupId group = GroupId::none;
  uint64_t round = 0;
  int32_t awaited = 0;      // a PE
  bool blocks_pe = false;   // no other thread could make a collective call meanwhile
  bool finalizing = false;  // the PE is finalizing, so it will make no further collective call
  Text call{};
  Text group_name{};
};

// One PE's answer about one group.
struct GroupStatus {
  static constexpr uint64_t unknown = UINT64_MAX;

  uint64_t rounds;  // how many the PE has entered in the group
  GroupWait wait;   // the PE's wait in that group, or else in any other
};

// Thread-safe.
class GroupTable : Immovable {
 public:
  using WaitHandle = std::list<GroupWait>::iterator;

  explicit GroupTable(ControlPlane& control);
  ~GroupTable();

  void add(GroupId group, const std::atomic<uint64_t>& rounds);
  void remove(GroupId group);

  WaitHandle add(const GroupWait& wait);
  void mark_blocking(WaitHandle wait);
  void remove(WaitHandle wait);

  GroupStatus status(GroupId group) const;

 private:
  uint64_t rounds_of(GroupId group) const;

  ControlPlane& control_;
  mutable std::mutex mutex_;
  std::map<GroupId, const std::atomic<uint64_t>*> rounds_;
  std::deque<std::pair<GroupId, uint64_t>> destroyed_;  // recent groups, with their round counts
  std::list<GroupWait> waits_;
};

}  // namespace transom
