// Teams, and the table that holds them.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "collective/active_sets.h"
#include "collective/group.h"

namespace transom {

class LocalPe;

struct TeamConfig {
  int contexts = 0;
};

class Team : public Group {
 public:
  Team(const GroupResources& resources, const Members& members, GroupId id, TeamConfig config = {})
      : Group(resources, members, id), config_(config) {}

  const TeamConfig& config() const { return config_; }

 private:
  TeamConfig config_;
};

class Teams : Immovable {
 public:
  // The split teams of which one PE may be a member at a time.
  static constexpr size_t slots = 1091;

  // Neither construction nor destruction is collective. `local` and `context` must outlive this.
  Teams(LocalPe& local, Context& context, bool concurrent);
  ~Teams();

  Team& world() { return world_; }
  Team& shared() { return shared_; }
  ActiveSets& active_sets() { return active_sets_; }

  // The live split team at this address, or null. Takes no lock.
  Team* find(const void* handle) const;

  // Splits are collective over `parent`. They return nullopt on every PE if the arguments are
  // invalid, any PE has no config, or a member has no slot. They throw JobError if the arguments
  // differ between PEs. A PE outside the new team gets null.
  std::optional<Team*> split_strided(Team& parent, Triplet ranks, std::optional<TeamConfig> config);

  // This PE's row and column, when `parent` is laid out in rows of `width`.
  std::optional<std::pair<Team*, Team*>> split_2d(Team& parent, int width,
                                                  std::optional<TeamConfig> row_config,
                                                  std::optional<TeamConfig> column_config);

  // Not collective: once a PE has left the team's last collective, no message to it is in flight.
  void destroy(Team& team);

  // The last collective of the job. It throws if a message of an earlier one was never received.
  void finalize();

 private:
  enum class SlotState : uint8_t { free, reserved, live };

  struct Room {
    alignas(Team) std::array<std::byte, sizeof(Team)> bytes;
  };

  class Reservation;

  Team* create(Reservation& slot, Team& parent, int axis, Triplet ranks, TeamConfig config);
  size_t slot_of(const void* handle) const;
  Team* team_in(size_t slot) const;

  GroupTable groups_;
  GroupResources resources_;
  std::vector<int> neighbours_;  // the members of shared_
  Team world_;
  Team shared_;
  ActiveSets active_sets_;
  std::array<std::atomic<SlotState>, slots> states_{};
  // Split teams lie in one array, so a handle is checked by address. Unused pages stay untouched.
  std::unique_ptr<std::array<Room, slots>> rooms_;
};

}  // namespace transom
