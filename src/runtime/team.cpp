#include "runtime/team.h"

#include <algorithm>
#include <new>

#include "base/error.h"
#include "pe/local_pe.h"

namespace transom {
namespace {

std::vector<int> neighbours_of(int pe, const std::vector<int>& hosts) {
  std::vector<int> neighbours;
  for (size_t other = 0; other < hosts.size(); ++other) {
    if (hosts[other] == hosts[static_cast<size_t>(pe)]) {
      neighbours.push_back(static_cast<int>(other));
    }
  }
  return neighbours;
}

// Whether every member of `parent` is `willing`. Throws unless all have the same `argument`s.
template <size_t count>
bool agree_on_split(Team& parent, Routine routine, bool willing,
                    const std::array<const char*, count>& names,
                    const std::array<int, count>& arguments) {
  parent.begin({routine.hash});
  std::array<uint64_t, 2 * count + 1> votes{};
  for (size_t i = 0; i < count; ++i) {
    votes[2 * i] = static_cast<uint64_t>(arguments[i]);
    votes[2 * i + 1] = ~votes[2 * i];
  }
  votes.back() = willing ? 0 : 1;
  parent.wait(parent.agree_on_max(votes));
  for (size_t i = 0; i < count; ++i) {
    const auto one = static_cast<int>(~votes[2 * i + 1]);
    const auto other = static_cast<int>(votes[2 * i]);
    if (one == other) continue;
    throw JobError(concat(names[i], " is ", one, " on one PE and ", other,
                          " on another; pass the same value on every PE of the parent team"),
                   parent.rank() == 0);
  }
  return votes.back() == 0;
}

}  // namespace

// A slot for a team that is being made. It is free again unless the team comes to be.
class Teams::Reservation : transom::Immovable {
 public:
  Reservation(Teams& teams, bool is_wanted) : states_(teams.states_), slot_(is_wanted ? 0 : slots) {
    while (slot_ < slots && !reserve(states_[slot_])) ++slot_;
  }
  ~Reservation() {
    if (*this) states_[slot_] = SlotState::free;
  }

  explicit operator bool() const { return slot_ < slots; }
  size_t take() { return std::exchange(slot_, slots); }

 private:
  static bool reserve(std::atomic<SlotState>& state) {
    SlotState free = SlotState::free;
    return state == free && state.compare_exchange_strong(free, SlotState::reserved);
  }

  std::array<std::atomic<SlotState>, slots>& states_;
  size_t slot_;
};

Teams::Teams(LocalPe& local, Context& context, bool concurrent)
    : groups_(local.control()),
      resources_{local.host_map(),      local.memory(), local.progress(), local.membership(),
                 local.channels(),      groups_,        context,          concurrent,
                 local.settings().check},
      neighbours_(neighbours_of(local.pe(), resources_.first_pe_of_host)),
      world_(resources_, Members(Triplet{0, 1, local.pes()}), GroupId::world),
      shared_(resources_, Members(neighbours_), GroupId::shared),
      active_sets_(resources_),
      rooms_(std::make_unique_for_overwrite<std::array<Room, slots>>()) {
  if (concurrent) local.channels().lock_rings();
}

Teams::~Teams() {
  for (size_t slot = 0; slot < slots; ++slot) {
    if (states_[slot] == SlotState::live) std::destroy_at(team_in(slot));
  }
}

Team* Teams::find(const void* handle) const {
  const size_t slot = slot_of(handle);
  if (slot >= slots || states_[slot] != SlotState::live) return nullptr;
  return team_in(slot) == handle ? team_in(slot) : nullptr;
}

std::optional<Team*> Teams::split_strided(Team& parent, Triplet ranks,
                                          std::optional<TeamConfig> config) {
  const bool is_valid = config && ranks.fits(parent.size());
  const bool is_member = is_valid && ranks.index_of(parent.rank()) >= 0;
  Reservation slot(*this, is_member);
  const bool agreed =
      agree_on_split<3>(parent, "shmem_team_split_strided", is_valid && (slot || !is_member),
                        {"start", "stride", "size"}, {ranks.start, ranks.stride, ranks.size});
  if (!agreed || !config) return std::nullopt;
  return is_member ? create(slot, parent, 0, ranks, *config) : nullptr;
}

std::optional<std::pair<Team*, Team*>> Teams::split_2d(Team& parent, int width,
                                                       std::optional<TeamConfig> row_config,
                                                       std::optional<TeamConfig> column_config) {
  Reservation row(*this, true);
  Reservation column(*this, true);
  const bool agreed =
      agree_on_split<1>(parent, "shmem_team_split_2d", row_config && column_config && row && column,
                        {"xrange"}, {width});
  if (!agreed || !row_config || !column_config || width < 1) return std::nullopt;
  const int size = parent.size();
  width = std::min(width, size);
  const int x = parent.rank() % width;
  const int row_start = parent.rank() - x;

  return std::pair(
      create(row, parent, 0, {row_start, 1, std::min(width, size - row_start)}, *row_config),
      create(column, parent, 1, {x, width, (size - 1 - x) / width + 1}, *column_config));
}

void Teams::destroy(Team& team) {
  const size_t slot = slot_of(&team);
  std::destroy_at(&team);
  states_[slot] = SlotState::free;
}

// No PE is in two rows, so they may all have one id; and so may the columns.
Team* Teams::create(Reservation& slot, Team& parent, int axis, Triplet ranks, TeamConfig config) {
  const GroupId id = team_id(
      mix_in(mix_in(static_cast<uint64_t>(parent.monitor().id()), parent.monitor().log().begun()),
             static_cast<uint64_t>(axis)));
  const size_t index = slot.take();
  Team* team = new (&(*rooms_)[index]) Team(resources_, parent.members().subset(ranks), id, config);
  states_[index] = SlotState::live;
  return team;
}

// A root waits for nobody, so a broadcast with two roots may go unnoticed until here.
void Teams::finalize() {
  world_.monitor().mark_finalizing();
  world_.begin({Routine("shmem_finalize").hash});
  int64_t balance = groups_.balance();
  std::byte* bytes = writable_bytes_of(balance).data();
  world_.wait(world_.rounds().combine(Among::all, {bytes, bytes, sizeof balance},
                                      kernel_for({ReduceOp::sum, Element::int64})));
  if (balance != 0) report_stray_message(resources_);
}

size_t Teams::slot_of(const void* handle) const {
  return (reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(rooms_.get())) /
         sizeof(Room);
}

Team* Teams::team_in(size_t slot) const {
  return std::launder(reinterpret_cast<Team*>(&(*rooms_)[slot]));
}

}  // namespace transom
