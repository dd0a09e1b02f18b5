// The PEs of a collective: a team's members, or an active set with its pSync.
#pragma once

#include <span>
#include <vector>

#include "core/group_monitor.h"
#include "core/sync_board.h"
#include "core/team_layout.h"
#include "core/team_members.h"

namespace transom {

// What all the groups of a PE have in common.
struct Surroundings {
  Surroundings(Node& node, Context& context, bool concurrent);

  Node& node;
  Context& context;
  bool concurrent;  // several threads may be in collectives at once
  mutable GroupTable groups;
  std::vector<int> first_pe_of_host;     // by PE
  std::vector<const Segment*> segments;  // by id; a small collective feels a deque's arithmetic
};

// One thread at a time may be in a group's collectives; any number may ask about its members.
class Group : Immovable {
 public:
  // Local. This PE is one of `members`.
  Group(const Surroundings& surroundings, const Members& members, GroupId id, BoardSite site);

  int size() const { return members_.size(); }
  int rank() const { return rank_; }
  int pe() const { return pe_; }  // this PE, in the world
  int world_pe(int rank) const { return members_.world_pe(rank); }
  int rank_of(int world_pe) const { return members_.rank_of(world_pe); }  // -1 for an outsider
  const Members& members() const { return members_; }

  // Waits for every member. It makes plain stores visible, but completes no context's work.
  void sync() { board_.sync(); }

  // Leaves in each value the largest that any member gave, and synchronises as sync() does. The
  // complement of a value yields its minimum.
  void agree_on_max(std::span<uint64_t> values);

  // The lowest rank that passes true, if any does. It synchronises too.
  std::optional<int> first_rank_with(bool fact);

  // Each collective starts with this. Its first round throws unless every member gave the same.
  void begin(const CollectiveCall& call) { monitor_.begin(call); }

  bool checks() const { return checks_; }  // TRANSOM_CHECK

  GroupMonitor& monitor() { return monitor_; }

  const Layout& layout() const { return layout_; }
  int leader_index_of(int rank) const;  // of its host's leader, among the layout's

  // The ranks at which a run of members on one host starts, followed by size().
  std::span<const int> runs();

  // A member that runs another executable than this PE, or else this PE.
  int stranger() const { return stranger_; }

  Board& board() { return board_; }
  Context& context() const { return surroundings_.context; }
  const SymmetricMemory& memory() const { return memory_; }
  std::span<const Segment* const> segments() const { return segments_; }

  std::byte* own(Address address) const {
    return segments_[static_cast<size_t>(address.segment)]->base() + address.offset;
  }

 private:
  int first_pe_of_host(int world_pe) const {
    return surroundings_.first_pe_of_host[static_cast<size_t>(world_pe)];
  }

  const Surroundings& surroundings_;
  const SymmetricMemory& memory_;
  std::span<const Segment* const> segments_;
  Members members_;
  int pe_;
  int rank_;
  int stranger_;
  bool checks_;
  GroupMonitor monitor_;
  Layout layout_;
  Board board_;
  std::vector<int> runs_;  // made on first use: it may be as long as the group
};

}  // namespace transom
