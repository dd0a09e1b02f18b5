// Sees to it that a group's collectives never go wrong or hang without saying why.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/collective_call.h"
#include "core/deadlock_detector.h"
#include "core/group_table.h"
#include "core/team_members.h"
#include "route/survival.h"

namespace transom {

class GroupMonitor : Immovable {
 public:
  // With `concurrent`, other threads may make collective calls while one waits.
  GroupMonitor(Node& node, GroupTable& table, const Members& members, GroupId id, bool concurrent);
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

  // A call that sends nothing changes the signatures of all later ones instead.
  void skip_call() { salt_ = mix_in(salt_, signature_); }

  // The last collective that this PE will ever begin.
  void mark_finalizing() { finalizing_ = true; }

  // Relaxed: the table's lock orders it for those who ask.
  void enter_round(uint64_t round) { rounds_.store(round, std::memory_order_relaxed); }
  uint64_t rounds() const { return rounds_.load(std::memory_order_relaxed); }

  // A member that is known to have failed. Its group is of no use from then on.
  std::optional<int> failed_member() const;

  // Throws if there is one.
  void check_members() const {
    if (survival_.any_failed()) [[unlikely]] {
      check_each_member();
    }
  }

  // Completes the hang report of a wait for `pe`, unless `over` comes true first.
  std::string describe_wait(int pe, const std::function<bool()>& over) const;

  // A wait for `pe` that drags on.
  class LongWait : Immovable {
   public:
    LongWait(const GroupMonitor& group, int pe);
    ~LongWait();

    // Throws if it can never end.
    void review(Clock::duration waited);

    // For a message from that PE with another signature.
    [[noreturn]] void report_mismatch() const;

   private:
    const GroupMonitor& group_;
    GroupWait wait_;
    GroupTable::WaitHandle handle_;
    DeadlockDetector detector_;
    Clock::duration next_count_{};  // of the program's threads
  };

 private:
  void check_each_member() const;
  std::vector<int> ascending_pes() const;
  GroupWait wait_for(int pe) const;

  Node& node_;
  GroupTable& table_;
  const Survival& survival_;
  const Members& members_;
  GroupId id_;
  bool concurrent_;
  bool finalizing_ = false;
  CollectiveCall call_{};
  uint64_t salt_;
  uint64_t signature_ = 0;
  std::atomic<uint64_t> rounds_ = 0;
  mutable GroupWait::Text short_name_{};  // made at the first long wait
};

}  // namespace transom
