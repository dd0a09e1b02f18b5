#include "runtime/team.h"

#include <algorithm>
#include <new>

#include "base/error.h"
#include "pe/local_pe.h"

namespace transom {
namespace {

// The predefined teams carry most collectives, so their cells hold larger values.
constexpr size_t large_sync_size = 32 * KiB;
constexpr size_t small_buffers_offset = 2 * large_sync_size;
constexpr size_t buffers_size = small_buffers_offset + Teams::slots * small_sync_size;

static_assert(small_sync_size % cache_line == 0);
static_assert(buffers_size <= 3 * MiB / 2, "pinned, where an ordinary user may lock 8 MiB in all");

SyncSite control_site(size_t offset, size_t size) {
  return {.start = {SegmentId::control, offset}, .size = size, .borrowed = false};
}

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

size_t Teams::control_size() { return round_up(buffers_size, 64 * KiB); }

Teams::Teams(LocalPe& local, Context& context, bool concurrent)
    : groups_(local.control()),
      resources_{local.host_map(),      local.memory(), local.progress(), local.membership(),
                 local.control(),       groups_,        context,          concurrent,
                 local.settings().check},
      neighbours_(neighbours_of(local.pe(), resources_.first_pe_of_host)),
      world_(resources_, Members(Triplet{0, 1, local.pes()}), GroupId::world,
             control_site(0, large_sync_size)),
      shared_(resources_, Members(neighbours_), GroupId::shared,
              control_site(large_sync_size, large_sync_size)),
      active_sets_(resources_),
      rooms_(std::make_unique_for_overwrite<std::array<Room, slots>>()) {}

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
  const bool agreed =
      agree_on_split<3>(parent, "shmem_team_split_strided", config.has_value(),
                        {"start", "stride", "size"}, {ranks.start, ranks.stride, ranks.size});
  if (!agreed || !config || !ranks.fits(parent.size())) return std::nullopt;
  return split(parent, ranks, *config);
}

std::optional<std::pair<Team*, Team*>> Teams::split_2d(Team& parent, int width,
                                                       std::optional<TeamConfig> row_config,
                                                       std::optional<TeamConfig> column_config) {
  const bool agreed = agree_on_split<1>(parent, "shmem_team_split_2d", row_config && column_config,
                                        {"xrange"}, {width});
  if (!agreed || !row_config || !column_config || width < 1) return std::nullopt;
  const int size = parent.size();
  width = std::min(width, size);
  const int x = parent.rank() % width;
  const int row_start = parent.rank() - x;

  // No PE is in two rows, so they all share one slot; and so do the columns.
  const auto row = split(parent, {row_start, 1, std::min(width, size - row_start)}, *row_config);
  if (!row) return std::nullopt;
  const auto column = split(parent, {x, width, (size - 1 - x) / width + 1}, *column_config);
  if (column) return std::pair(*row, *column);
  destroy(**row);
  return std::nullopt;
}

void Teams::destroy(Team& team) {
  const size_t slot = slot_of(&team);
  // Late signals of an abandoned collective may still arrive, so its slot is never reused.
  const bool unusable = team.monitor().failed_member().has_value();
  if (!unusable) team.sync_buffer().erase();
  std::destroy_at(&team);
  states_[slot] = unusable ? SlotState::reserved : SlotState::free;
}

std::optional<Team*> Teams::split(Team& parent, Triplet ranks, TeamConfig config) {
  const bool member = ranks.index_of(parent.rank()) >= 0;
  const std::optional<size_t> slot = agree_on_slot(parent, member);
  if (!slot) return std::nullopt;
  if (!member) return nullptr;
  const SyncSite site =
      control_site(small_buffers_offset + *slot * small_sync_size, small_sync_size);
  const GroupId id =
      team_id(mix_in(static_cast<uint64_t>(parent.monitor().id()), parent.monitor().rounds()));
  Team* team =
      new (&(*rooms_)[*slot]) Team(resources_, parent.members().subset(ranks), id, site, config);
  states_[*slot] = SlotState::live;
  return team;
}

// Each member reserves its first free slot. If the slots differ, all retry from the latest of them.
// No lock is held while waiting, so splits in other threads cannot deadlock with this one. Each
// parent searches in its own order, so concurrent splits do not keep colliding.
std::optional<size_t> Teams::agree_on_slot(Team& parent, bool member) {
  size_t key = &parent == &shared_ ? 1 : 0;
  if (find(&parent) != nullptr) key = 2 + slot_of(&parent);
  const size_t step = 1 + key % (slots - 1);
  // Start after the parent's last split, where its members most likely have the same slots free.
  const size_t start = parent.next_slot_.value_or(key);
  const auto slot_at = [=](size_t turn) { return (start + turn * step) % slots; };

  for (size_t first = 0; first < slots;) {
    size_t mine = member ? first : slots;
    while (mine < slots && !reserve(slot_at(mine))) ++mine;
    std::array<uint64_t, 2> votes{};
    if (member) votes = {mine, ~mine};
    parent.wait(parent.agree_on_max(votes));
    first = votes[0];
    if (first < slots && ~votes[1] == first) {
      parent.next_slot_ = slot_at(first + 1);
      return slot_at(first);
    }
    if (mine < slots) states_[slot_at(mine)] = SlotState::free;
  }
  return std::nullopt;
}

bool Teams::reserve(size_t slot) {
  SlotState state = states_[slot];
  return state == SlotState::free &&
         states_[slot].compare_exchange_strong(state, SlotState::reserved);
}

size_t Teams::slot_of(const void* handle) const {
  return (reinterpret_cast<uintptr_t>(handle) - reinterpret_cast<uintptr_t>(rooms_.get())) /
         sizeof(Room);
}

Team* Teams::team_in(size_t slot) const {
  return std::launder(reinterpret_cast<Team*>(&(*rooms_)[slot]));
}

}  // namespace transom
