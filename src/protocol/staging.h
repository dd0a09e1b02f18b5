// The staging slots in which both sides of a rendezvous hold fragments.
#pragma once

#include "base/clock.h"
#include "protocol/peer.h"

namespace transom {

enum class Side : uint8_t { origin, target };

// Memory for one fragment, with the lease that opens it to the peer.
struct Slot {
  FragmentId id{};
  std::span<std::byte> memory;
  Completion completion;
  std::unique_ptr<Lease> lease;
  Peer* peer = nullptr;  // null while the slot is free

  // Revokes the lease once our NIC is done. Returns whether the memory can be reused.
  bool reclaim() const { return completion.pending == 0 && lease->revoke(); }

  Connection& connection() const;
  void send(const Header& header, std::span<const std::byte> payload = {}) const;
  // Post an RDMA read or write of the fragment between `local` and the peer's leased memory.
  void read(std::span<std::byte> local, const MemoryRegion& region, const LentPlace& from);
  void write(const LentPlace& to, std::span<std::byte> local, const MemoryRegion& region,
             FragmentId notice);
};

// Pinned memory for settings.staging_depth fragments. Each side has its own pool: with a shared
// one, two PEs could fill their pools with offers to each other and deadlock.
class StagingPool {
 public:
  StagingPool(Transport& transport, const Settings& settings, Side side);
  ~StagingPool();

  const std::shared_ptr<const MemoryRegion>& region() const { return region_; }
  size_t depth() const { return slots_.size(); }
  bool idle() const { return in_use_ == 0; }
  bool full() const { return in_use_ == depth(); }
  bool serves(const Peer& peer) const;

  // A peer that is stopped keeps its slots for as long as it likes. Call this while work waits for
  // a slot, at least every `patience`. It says when to move the other peers' data without one.
  static constexpr std::chrono::milliseconds patience{100};
  bool is_stuck();

  Slot& operator[](size_t index) { return slots_[index]; }

  // Returns the index of a free slot. The pool must not be full.
  size_t take(Peer& peer);
  void release(Slot& slot);

  // The index of the slot that `peer` names by `id`. Throws if the id is stale or invalid.
  size_t find(const Peer& peer, FragmentId id) const;

  static Side side_of(FragmentId id);

 private:
  Mapping memory_;
  std::shared_ptr<const MemoryRegion> region_;
  std::vector<Slot> slots_;
  size_t in_use_ = 0;
  size_t next_ = 0;
  std::optional<Clock::time_point> full_since_;  // with work waiting
};

}  // namespace transom
