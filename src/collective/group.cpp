#include "collective/group.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace transom {
namespace {

int find_other_executable(const Members& members, const HostMap& host_map) {
  for (int rank = 0; rank < members.size(); ++rank) {
    if (!host_map.same_executable(members.world_pe(rank))) return members.world_pe(rank);
  }
  return host_map.pe();
}

void larger_words(std::byte* out, const std::byte* left, const std::byte* right, size_t size) {
  for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
    const uint64_t larger =
        std::max(load_unaligned<uint64_t>(left + at), load_unaligned<uint64_t>(right + at));
    std::memcpy(out + at, &larger, sizeof larger);
  }
}

}  // namespace

Group::Group(const GroupResources& resources, const Members& members, GroupId id, SyncSite site)
    : resources_(resources),
      memory_(resources.memory),
      progress_(resources.progress),
      segments_(resources.segments),
      members_(members),
      pe_(resources.host_map.pe()),
      rank_(members.rank_of(pe_)),
      other_executable_(find_other_executable(members, resources.host_map)),
      checks_(resources.checks),
      monitor_(resources, members_, id),
      layout_(members, resources.first_pe_of_host, pe_),
      transfers_(resources.context),
      sync_buffer_(memory_, layout_, members.size(), site, monitor_, transfers_) {}

Async<> Group::agree_on_max(std::span<uint64_t> values) {
  const std::span<std::byte> bytes = std::as_writable_bytes(values);
  if (bytes.size() > sync_buffer_.capacity()) return agree_in_parts(values);
  copy_value(sync_buffer_.value(), bytes.data(), bytes.size());
  return sync_buffer_.round(bytes.size(), larger_words, {bytes.data(), bytes.size()});
}

Async<> Group::agree_in_parts(std::span<uint64_t> values) {
  const size_t most = sync_buffer_.capacity() / sizeof(uint64_t);
  for (size_t done = 0; done < values.size(); done += most) {
    co_await agree_on_max(values.subspan(done, std::min(most, values.size() - done)));
  }
}

Async<std::optional<int>> Group::first_rank_with(bool fact) {
  // The lowest rank has the largest complement, and no complement is 0.
  std::array<uint64_t, 1> votes{fact ? ~static_cast<uint64_t>(rank_) : 0};
  co_await agree_on_max(votes);
  co_return votes[0] == 0 ? std::nullopt : std::optional(static_cast<int>(~votes[0]));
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
