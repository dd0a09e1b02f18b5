#include "channel/channels.h"

#include "control/peer_table.h"
#include "control/routes.h"

namespace transom {
namespace {

// A PE's ring memory has its flag, and then a ring for each PE that shares memory with it.
constexpr size_t first_ring = alignof(MessageRing);

std::atomic<bool>& flag_in(std::byte* memory) {
  return *reinterpret_cast<std::atomic<bool>*>(memory);
}

MessageRing& ring_in(std::byte* memory, size_t sender) {
  return reinterpret_cast<MessageRing*>(memory + first_ring)[sender];
}

std::vector<int> sharers_of_memory(const HostMap& host_map) {
  std::vector<int> pes;
  for (int pe = 0; pe < host_map.pes(); ++pe) {
    if (host_map.share_memory(host_map.pe(), pe)) pes.push_back(pe);
  }
  return pes;
}

}  // namespace

size_t Channels::memory_size(const HostMap& host_map) {
  return first_ring + sharers_of_memory(host_map).size() * sizeof(MessageRing);
}

Channels::Channels(const HostMap& host_map, const Backing& backing, const Network& network)
    : network_(network), is_wanted_(flag_in(backing.ring_memory(host_map.pe()))) {
  const std::vector<int> pes = sharers_of_memory(host_map);
  const auto own = static_cast<size_t>(std::ranges::find(pes, host_map.pe()) - pes.begin());
  for (size_t other = 0; other < pes.size(); ++other) {
    if (other == own) continue;
    std::byte* theirs = backing.ring_memory(pes[other]);
    neighbours_.emplace_back(pes[other], ring_in(theirs, own),
                             ring_in(backing.ring_memory(pes[own]), other), flag_in(theirs));
  }
}

std::unique_ptr<Channel> Channels::open(uint64_t group, int pe) {
  const auto found = std::ranges::lower_bound(neighbours_, pe, {}, &Neighbour::pe);
  if (found == neighbours_.end() || found->pe != pe)
    return open_stream_channel(network_, coalescer_, group, pe);
  return std::make_unique<RingChannel>(*found, group);
}

std::optional<int> Channels::relay_to(int pe) const {
  return network_.routes.is_linked(pe) ? std::nullopt
                                       : std::optional(network_.routes.middle_to(pe));
}

void Channels::lock_rings() {
  if (neighbours_.empty() || neighbours_.front().needs_lock) return;
  for (Neighbour& neighbour : neighbours_) neighbour.needs_lock = true;
}

void Channels::empty_rings() {
  is_wanted_.store(false, std::memory_order_relaxed);
  for (Neighbour& neighbour : neighbours_) {
    if (!neighbour.reader.has_slot()) continue;
    const auto locked = neighbour.lock();
    while (neighbour.reader.has_slot()) neighbour.deliver(0, nullptr);
  }
}

std::optional<Channels::Stray> Channels::find_stray() {
  empty_rings();
  for (Neighbour& neighbour : neighbours_) {
    const auto locked = neighbour.lock();
    if (const auto found = neighbour.inboxes.unclaimed()) {
      return Stray{neighbour.pe, found->group, found->signature};
    }
  }
  const std::lock_guard locked(network_.engine);
  for (const auto& [pe, peer] : network_.peers.used()) {
    if (const auto found = peer.inboxes.unclaimed())
      return Stray{pe, found->group, found->signature};
  }
  return std::nullopt;
}

}  // namespace transom
