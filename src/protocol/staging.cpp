#include "protocol/staging.h"

#include <algorithm>

#include "memory/mapping.h"

namespace transom {

// An id holds the slot, the side and a generation, so a late answer cannot match a new fragment.
constexpr uint32_t index_mask = 0x7f;
constexpr uint32_t target_bit = 0x80;
constexpr uint32_t generation_step = 0x100;
static_assert(max_staging_depth <= index_mask + 1);

Connection& Slot::connection() const { return peer->nic_stream()->connection(); }

void Slot::send(const Header& header, std::span<const std::byte> payload) const {
  peer->nic_stream()->send(header, payload);
}

void Slot::read(std::span<std::byte> local, const MemoryRegion& region, const LentPlace& from) {
  connection().post(from.request(RdmaRequest::Kind::get, local, region, completion));
}

void Slot::write(const LentPlace& to, std::span<std::byte> local, const MemoryRegion& region,
                 FragmentId notice) {
  RdmaRequest request = to.request(RdmaRequest::Kind::put, local, region, completion);
  request.notice = static_cast<uint32_t>(notice);
  connection().post(request);
}

StagingPool::StagingPool(Transport& transport, const Settings& settings, Side side)
    : memory_(map_private(settings.staging_size * settings.staging_depth)),
      region_(transport.register_memory(memory_.range(), Access::local, Paging::pinned)),
      slots_(settings.staging_depth) {
  for (uint32_t i = 0; i < slots_.size(); ++i) {
    slots_[i].id = FragmentId{i | (side == Side::target ? target_bit : 0)};
    slots_[i].memory = memory_.range().subspan(i * settings.staging_size, settings.staging_size);
    slots_[i].lease = transport.make_lease();
  }
}

StagingPool::~StagingPool() {
  for (const Slot& slot : slots_) {
    if (slot.completion.pending != 0) slot.connection().close(Connection::Closing::at_once);
  }
}

bool StagingPool::serves(const Peer& peer) const {
  return std::ranges::any_of(slots_, [&](const Slot& slot) { return slot.peer == &peer; });
}

bool StagingPool::is_stuck() {
  if (!full()) return false;
  if (!full_since_) full_since_ = Clock::now();
  return Clock::now() - *full_since_ >= patience;
}

// Slots are used round-robin, so that a memory window's key repeats as late as possible.
size_t StagingPool::take(Peer& peer) {
  while (slots_[next_].peer != nullptr) next_ = (next_ + 1) % depth();
  Slot& slot = slots_[next_];
  slot.peer = &peer;
  slot.completion = {};
  slot.id = FragmentId{static_cast<uint32_t>(slot.id) + generation_step};
  ++in_use_;
  return std::exchange(next_, (next_ + 1) % depth());
}

void StagingPool::release(Slot& slot) {
  slot.peer = nullptr;
  --in_use_;
  full_since_.reset();
}

size_t StagingPool::find(const Peer& peer, FragmentId id) const {
  const size_t index = static_cast<uint32_t>(id) & index_mask;
  if (index >= depth() || slots_[index].id != id || slots_[index].peer != &peer) {
    fail("it speaks of a fragment that is not under way");
  }
  return index;
}

Side StagingPool::side_of(FragmentId id) {
  return (static_cast<uint32_t>(id) & target_bit) != 0 ? Side::target : Side::origin;
}

}  // namespace transom
