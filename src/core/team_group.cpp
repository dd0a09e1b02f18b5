#include "core/team_group.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "route/node.h"

namespace transom {
namespace {

int find_stranger(const Members& members, const Directory& directory) {
  for (int rank = 0; rank < members.size(); ++rank) {
    if (!directory.same_executable(members.world_pe(rank))) return members.world_pe(rank);
  }
  return directory.pe();
}

void larger_words(std::byte* out, const std::byte* left, const std::byte* right, size_t size) {
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t larger =
        std::max(load_unaligned<uint64_t>(left + at), load_unaligned<uint64_t>(right + at));
    std::memcpy(out + at, &larger, sizeof larger);
  }
}

}  // namespace

Surroundings::Surroundings(Node& node, Context& context, bool concurrent)
    : node(node),
      context(context),
      concurrent(concurrent),
      groups(node),
      first_pe_of_host(find_hosts(node.directory())) {
  for (size_t id = 0; id < node.memory().count(); ++id) {
    segments.push_back(&node.memory()[static_cast<SegmentId>(id)]);
  }
}

Group::Group(const Surroundings& surroundings, const Members& members, GroupId id, BoardSite site)
    : surroundings_(surroundings),
      memory_(surroundings.node.memory()),
      segments_(surroundings.segments),
      members_(members),
      pe_(surroundings.node.pe()),
      rank_(members.rank_of(pe_)),
      stranger_(find_stranger(members, surroundings.node.directory())),
      checks_(surroundings.node.settings().check),
      monitor_(surroundings.node, surroundings.groups, members_, id, surroundings.concurrent),
      layout_(members, surroundings.first_pe_of_host, pe_),
      board_(surroundings.node, surroundings.context, layout_, members.size(), site, monitor_) {}

void Group::agree_on_max(std::span<uint64_t> values) {
  do {
    const size_t count = std::min(values.size(), board_.capacity() / sizeof(uint64_t));
    board_.round(std::as_writable_bytes(values.first(count)), larger_words);
    values = values.subspan(count);
  } while (!values.empty());
}

std::optional<int> Group::first_rank_with(bool fact) {
  // The lowest rank has the largest complement, and no rank's is 0.
  std::array<uint64_t, 1> votes{fact ? ~static_cast<uint64_t>(rank_) : 0};
  agree_on_max(votes);
  return votes[0] == 0 ? std::nullopt : std::optional(static_cast<int>(~votes[0]));
}

int Group::leader_index_of(int rank) const {
  const int wanted = first_pe_of_host(world_pe(rank));
  const auto leader =
      std::ranges::find_if(layout_.leaders, [&](int pe) { return first_pe_of_host(pe) == wanted; });
  return static_cast<int>(leader - layout_.leaders.begin());
}

std::span<const int> Group::runs() {
  if (runs_.empty()) {
    runs_.push_back(0);
    for (int rank = 1; rank < size(); ++rank) {
      if (first_pe_of_host(world_pe(rank)) != first_pe_of_host(world_pe(rank - 1))) {
        runs_.push_back(rank);
      }
    }
    runs_.push_back(size());
  }
  return runs_;
}

}  // namespace transom
