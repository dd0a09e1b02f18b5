// Sees to it that a group's collectives never hang without saying why.
#pragma once

#include <optional>
#include <string>

#include "core/stall.h"
#include "core/team_members.h"
#include "route/survival.h"

namespace transom {

class Context;

class Overseer {
 public:
  // `name` is null for all but the predefined teams. Without a `sign` it looks for no deadlock.
  Overseer(Node& node, Context& context, const Members& members, const char* name,
           std::optional<Address> sign);

  // "SHMEM_TEAM_WORLD", "the team of PEs 0, 2"
  std::string name() const;

  // A member that is known to have failed. Its group is of no use from then on.
  std::optional<int> failed_member() const;

  // Throws if there is one.
  void check_members() const {
    if (survival_.any_failed()) [[unlikely]] {
      check_each_member();
    }
  }

  // For a wait on `pe` that drags on: throws if it can never end. The wait keeps `stall`.
  void review(std::optional<Stall>& stall, int pe, Clock::duration waited) const;

  // `arrivals` is the board's word of that name.
  std::string describe_wait(Address arrivals, int pe) const;

 private:
  void check_each_member() const;
  std::vector<int> ascending_pes() const;

  Node& node_;
  Context& context_;  // of the collectives
  const Survival& survival_;
  const Members& members_;
  const char* name_;
  std::optional<Address> sign_;
};

}  // namespace transom
