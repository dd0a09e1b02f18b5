// Numbers a group's calls, and reports mismatches, deadlocks and hangs in them.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "collective/diagnosis.h"
#include "collective/members.h"

namespace transom {

class GroupMonitor : Immovable {
 public:
  GroupMonitor(const GroupResources& resources, const Members& members, GroupId id);
  ~GroupMonitor();

  GroupId id() const { return id_; }
  std::string name() const { return group_name(id_, members_); }

  CallLog& log() const { return *log_; }

  // Starts a collective. Its signature travels with each of its messages. Throws if a member is
  // known to have failed.
  [[gnu::always_inline]] void begin(const CollectiveCall& call) {
    signature_ = log_->begin(call, signature_);
    check_members();
  }
  uint64_t signature() const { return signature_; }

  // The program waits until that call is complete. Any thread may say so.
  void block_on(uint64_t call) { blocking_call_.store(call, std::memory_order_relaxed); }

  // Marks the next collective as this PE's last.
  void mark_finalizing() { finalizing_ = true; }

  // A member that is known to have failed. The group is unusable from then on.
  std::optional<int> failed_member() const;

  // Throws if there is one.
  void check_members() const {
    if (membership_.any_failed()) [[unlikely]] {
      if (const std::optional<int> pe = failed_member()) membership_.check(*pe);
    }
  }

  // The end of the hang report for the current call. Any thread may ask. It stops querying the
  // members once `over` is true.
  std::string describe_wait(const std::function<bool()>& over) const;

  // Lists a long wait for `pe` in the group table, and diagnoses it.
  class LongWait : Immovable {
   public:
    LongWait(GroupMonitor& group, int pe);
    ~LongWait();

    int pe() const { return symptoms_.wait.awaited; }

    // Throws if the wait can never end. It never waits itself.
    void review(bool has_refused);

   private:
    GroupMonitor& group_;
    Symptoms symptoms_;
    GroupTable::WaitHandle handle_;
    Async<> diagnosis_;
    Clock::time_point since_ = Clock::now();
    Clock::time_point threads_counted_ = since_;
  };

 private:
  GroupWait wait_for(int pe);

  const GroupResources& resources_;
  GroupTable& table_;
  const Membership& membership_;
  const Members& members_;
  GroupId id_;
  std::shared_ptr<CallLog> log_;
  uint64_t signature_;
  bool finalizing_ = false;
  std::atomic<uint64_t> blocking_call_ = 0;
  std::atomic<int> awaited_ = Hop::nobody;        // in a long wait
  decltype(GroupWait::group_name) short_name_{};  // made at the first long wait
};

}  // namespace transom
