// The PEs of a collective: a team's members, or an active set with its pSync.
#pragma once

#include <span>
#include <vector>

#include "collective/group_monitor.h"
#include "collective/group_resources.h"
#include "collective/layout.h"
#include "collective/members.h"
#include "collective/sync_buffer.h"

namespace transom {

// Only one thread at a time may run a group's collectives. Any thread may query its members.
class Group : Immovable {
 public:
  // Not collective. This PE must be one of `members`.
  Group(const GroupResources& resources, const Members& members, GroupId id, SyncSite site);

  int size() const { return members_.size(); }
  int rank() const { return rank_; }
  int pe() const { return pe_; }  // this PE's world number
  int world_pe(int rank) const { return members_.world_pe(rank); }
  int rank_of(int world_pe) const { return members_.rank_of(world_pe); }  // -1 for a non-member
  const Members& members() const { return members_; }

  // A blocking call starts a collective, and passes it to this.
  template <class Value>
  Value wait(const Async<Value>& collective) {
    if constexpr (std::is_void_v<Value>) {
      if (collective.task() == &sync_buffer_) return sync_buffer_.wait(progress_);
    }
    return wait_for(progress_, collective);
  }

  // Waits for every member. It makes plain stores visible, but completes no context's work.
  Async<> sync() { return sync_buffer_.sync(); }

  // Replaces each value with its maximum over all members, and synchronises as sync() does. Pass a
  // value's complement to get its minimum.
  Async<> agree_on_max(std::span<uint64_t> values);

  // The lowest rank that passes true, if any does. Synchronises as sync() does.
  Async<std::optional<int>> first_rank_with(bool fact);

  // Starts a collective, whose first round throws unless every member passed the same `call`.
  void begin(const CollectiveCall& call) { monitor_.begin(call); }

  bool checks() const { return checks_; }  // TRANSOM_CHECK

  GroupMonitor& monitor() { return monitor_; }

  const Layout& layout() const { return layout_; }
  int leader_index_of(int rank) const;  // the index of its host in layout().leaders

  // The ranks at which a run of members on one host starts, followed by size().
  std::span<const int> runs();

  // A member that runs a different executable from this PE, or this PE if there is none.
  int other_executable() const { return other_executable_; }

  SyncBuffer& sync_buffer() { return sync_buffer_; }
  Transfers& transfers() { return transfers_; }
  Context& context() const { return resources_.context; }
  const SymmetricMemory& memory() const { return memory_; }

  std::byte* own(Address address) const {
    return segments_[static_cast<size_t>(address.segment)]->base() + address.offset;
  }

 private:
  Async<> agree_in_parts(std::span<uint64_t> values);
  int first_pe_of_host(int world_pe) const {
    return resources_.first_pe_of_host[static_cast<size_t>(world_pe)];
  }

  const GroupResources& resources_;
  const SymmetricMemory& memory_;
  Progress& progress_;
  std::span<const Segment* const> segments_;
  Members members_;
  int pe_;
  int rank_;
  int other_executable_;
  bool checks_;
  GroupMonitor monitor_;
  Layout layout_;
  Transfers transfers_;
  SyncBuffer sync_buffer_;
  std::vector<int> runs_;  // built on first use, as it may be as long as the group
};

}  // namespace transom
