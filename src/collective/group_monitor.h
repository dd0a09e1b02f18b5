// Detects and reports mismatched calls, deadlocks and hangs in a group's collectives.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "collective/collective_call.h"
#include "collective/deadlock_detector.h"
#include "collective/group_table.h"
#include "collective/members.h"
#include "control/membership.h"

namespace transom {

class GroupMonitor : Immovable {
 public:
  GroupMonitor(const GroupResources& resources, const Members& members, GroupId id);
  ~GroupMonitor();

  GroupId id() const { return id_; }

  // "SHMEM_TEAM_WORLD", "the team of PEs 0, 2"
  std::string name() const;

  // Starts a collective. Its signature travels with each of its messages.
  void begin(const CollectiveCall& call) {
    call_ = call;
    signature_ = mix_in(call.routine + salt_ + static_cast<uint64_t>(call.root), call.count);
  }
  uint64_t signature() const { return signature_; }

  // For a call that sends nothing: mixes its signature into those of all later calls.
  void skip_call() { salt_ = mix_in(salt_, signature_); }

  // Marks the next collective as this PE's last.
  void mark_finalizing() { finalizing_ = true; }

  // Relaxed: the group table's lock orders this store for readers.
  void enter_round(uint64_t round) { rounds_.store(round, std::memory_order_relaxed); }
  uint64_t rounds() const { return rounds_.load(std::memory_order_relaxed); }

  // A member that is known to have failed. The group is unusable from then on.
  std::optional<int> failed_member() const;

  // Throws if a member is known to have failed.
  void check_members() const {
    if (membership_.any_failed()) [[unlikely]] {
      check_each_member();
    }
  }

  // The end of the hang report for a wait on `pe`. Stops querying members once `over` is true.
  std::string describe_wait(int pe, const std::function<bool()>& over) const;

  // Lists a long wait for `pe` in the group table, and checks it for deadlock.
  class LongWait : Immovable {
   public:
    LongWait(const GroupMonitor& group, int pe);
    ~LongWait();

    // Throws if the wait can never end.
    void review(Clock::duration waited);

    // Throws. Call this when the awaited PE's message has a different signature.
    [[noreturn]] void report_mismatch() const;

   private:
    const GroupMonitor& group_;
    GroupWait wait_;
    GroupTable::WaitHandle handle_;
    DeadlockDetector detector_;
    Clock::duration next_count_{};  // when the program's threads were last counted
  };

 private:
  void check_each_member() const;
  std::vector<int> ascending_pes() const;
  Query ask_status(int pe) const;
  GroupWait wait_for(int pe) const;

  const GroupResources& resources_;
  GroupTable& table_;
  const Membership& membership_;
  const Members& members_;
  GroupId id_;
  bool finalizing_ = false;
  CollectiveCall call_{};
  uint64_t salt_;
  uint64_t signature_ = 0;
  std::atomic<uint64_t> rounds_ = 0;
  mutable GroupWait::Text short_name_{};  // made at the first long wait
};

}  // namespace transom
