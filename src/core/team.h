// Teams, and the registry that gives each a board in the control segment.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/team_active_sets.h"
#include "core/team_group.h"

namespace transom {

struct TeamConfig {
  int contexts = 0;
};

class Team : public Group {
 public:
  Team(const Surroundings& surroundings, const Members& members, GroupId id, BoardSite site,
       TeamConfig config = {})
      : Group(surroundings, members, id, site), config_(config) {}

  const TeamConfig& config() const { return config_; }

 private:
  friend class Teams;

  TeamConfig config_;
  std::optional<size_t> next_slot_;  // the first that its next split tries
};

class Teams : Immovable {
 public:
  // A split team has the same slot on all its members, so a split fails only when they use every
  // slot between them. The slots past 1,024 are for those that concurrent splits hold briefly.
  // The number is prime, so that steps of any length visit them all.
  static constexpr size_t slots = 1091;

  // The control segment's initial size.
  static size_t control_size();

  // Local, and both ways: no PE waits for another. It ends before its context and node do.
  Teams(Node& node, Context& context, bool concurrent);
  ~Teams();

  Team& world() { return world_; }
  Team& shared() { return shared_; }
  ActiveSets& active_sets() { return active_sets_; }

  // The live team that a split made at this address, if there is one. It takes no lock.
  Team* find(const void* handle) const;

  // Splits are collective over `parent`. They give nothing, on every PE, if the arguments are
  // invalid, if any PE has no config, or if no slot is free; and throw JobError if the arguments
  // differ between PEs. A PE outside the new team gets null.
  std::optional<Team*> split_strided(Team& parent, Triplet ranks, std::optional<TeamConfig> config);

  // This PE's row and column, when `parent` is laid out in rows of `width`.
  std::optional<std::pair<Team*, Team*>> split_2d(Team& parent, int width,
                                                  std::optional<TeamConfig> row_config,
                                                  std::optional<TeamConfig> column_config);

  // Local: nothing is on its way to a PE that has left the team's last collective.
  void destroy(Team& team);

 private:
  enum class SlotState : uint8_t { free, reserved, live };

  struct Room {
    alignas(Team) std::array<std::byte, sizeof(Team)> bytes;
  };

  std::optional<Team*> split(Team& parent, Triplet ranks, TeamConfig config);
  std::optional<size_t> agree_on_slot(Team& parent, bool member);
  bool reserve(size_t slot);
  size_t slot_of(const void* handle) const;
  Team* team_in(size_t slot) const;

  Surroundings surroundings_;
  std::vector<int> neighbours_;  // the members of shared_
  Team world_;
  Team shared_;
  ActiveSets active_sets_;
  std::array<std::atomic<SlotState>, slots> states_{};
  // Split teams lie in a row, so that a handle is checked by its address. Untouched until used.
  std::unique_ptr<std::array<Room, slots>> rooms_;
};

}  // namespace transom
