#include "collective/group.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "cuda/gpu_memory.h"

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

Group::Group(const GroupResources& resources, const Members& members, GroupId id)
    : resources_(resources),
      progress_(resources.progress),
      segments_(resources.segments),
      members_(members),
      pe_(resources.host_map.pe()),
      rank_(members.rank_of(pe_)),
      other_executable_(find_other_executable(members, resources.host_map)),
      checks_(resources.checks),
      flushes_in_sync_(resources.context.gpus().flushes_for_neighbours()),
      monitor_(resources, members_, id),
      layout_(members, resources.first_pe_of_host, pe_),
      transfers_(resources.context, progress_, members_),
      messages_(resources.channels, monitor_),
      rounds_(layout_, messages_) {}

// Only a GPU's own PE can flush it, and the host's other members may read that GPU once they leave.
Async<> Group::sync_and_flush() {
  co_await rounds_.sync(Among::all);
  if (layout_.locals().count() == 1) co_return;
  const GpuMemory& gpus = resources_.context.gpus();
  if (gpus.flushes()) {
    const std::function<void()> flush = [&gpus] { gpus.flush(); };
    co_await transfers_.call_driver(flush);
  }
  co_await rounds_.sync(Among::host);
}

void Group::begin_queued(const CollectiveCall& call) {
  transfers_.in_background = true;
  call_size_ = call.size;
  monitor_.begin(call);
}

void Group::finish_queued() {
  transfers_.in_background = false;
  completed_.store(monitor_.log().begun(), std::memory_order_release);
}

void Group::await(uint64_t call) {
  monitor_.block_on(call);
  const auto is_complete = [&] { return has_completed(call); };
  for (Backoff backoff(progress_); !is_complete();) {
    // A backoff that has come to sleep no longer polls.
    if (progress_.background().advance()) backoff.reset();
    if (!is_complete()) backoff.pause([&] { return monitor_.describe_wait(is_complete); });
  }
}

Async<> Group::agree_on_max(std::span<uint64_t> values) {
  const std::span<std::byte> bytes = std::as_writable_bytes(values);
  return rounds_.combine(Among::all, {bytes.data(), bytes.data(), bytes.size()}, larger_words);
}

Async<std::optional<int>> Group::first_rank_with(bool fact) {
  // The lowest rank has the largest complement, and no complement is 0.
  std::array<uint64_t, 1> votes{fact ? ~static_cast<uint64_t>(rank_) : 0};
  co_await agree_on_max(votes);
  co_return votes[0] == 0 ? std::nullopt : std::optional(static_cast<int>(~votes[0]));
}

const Placement& Group::placement() {
  return placement_ ? *placement_ : placement_.emplace(members_, resources_.first_pe_of_host);
}

}  // namespace transom
