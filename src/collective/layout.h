// Where the members of a group run. For collectives, a host is a set of PEs that map each other's
// memory, so without the shm transport every PE counts as its own host.
#pragma once

#include <span>
#include <vector>

#include "collective/members.h"
#include "collective/round_schedule.h"

namespace transom {

class HostMap;

// For each of the world's PEs, the first PE of its host.
std::vector<int> find_hosts(const HostMap& host_map);

// A host's leader is its first member. Hosts are numbered in the order of their leaders.
class Layout {
 public:
  // The layout as seen by world PE `pe`. `hosts` comes from find_hosts().
  Layout(const Members& members, std::span<const int> hosts, int pe);

  // These hold world PEs. A run is a stretch of members with consecutive ranks on one host.
  Parties leaders() const { return {leaders_, host_}; }
  Parties locals() const { return {locals_, place_}; }
  Parties run() const {
    return {std::span(locals_).subspan(run_start_, run_size_), place_ - run_start_};
  }

  int hosts() const { return leaders().count(); }
  int leader() const { return locals_.front(); }
  bool leads() const { return place_ == 0; }
  int runs() const { return runs_; }
  int most_on_a_host() const { return most_on_a_host_; }

  // Whether the members are so few that each sends to all the others, and a round has one step.
  bool is_flat() const { return members_.size() <= (hosts() == 1 ? host_radix : 2); }

  bool is_local(int pe) const { return hosts_[pe] == hosts_[leader()]; }

  // The world PEs of their first members, or else their last.
  std::vector<int> one_of_each_run(bool first) const;

  // The host of a member, by its world number.
  int host_of(int pe) const;

 private:
  Members members_;
  std::span<const int> hosts_;
  std::vector<int> leaders_;
  std::vector<int> locals_;
  int host_ = 0;
  int place_ = 0;
  int runs_ = 0;
  int run_start_ = 0;
  int run_size_ = 0;
  int most_on_a_host_ = 0;
};

// Which ranks each host has. It takes memory for each member.
class Placement {
 public:
  Placement(const Members& members, std::span<const int> hosts);

  std::span<const int> ranks_on(int host) const {
    return std::span(ranks_).subspan(starts_[host], starts_[host + 1] - starts_[host]);
  }

  // All ranks, host by host.
  std::span<const int> ranks() const { return ranks_; }

 private:
  std::vector<int> ranks_;
  std::vector<int> starts_;
};

}  // namespace transom
