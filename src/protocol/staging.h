// What both sides of a rendezvous hold a fragment in.
#pragma once

#include "protocol/peer.h"

namespace transom {

enum class Side : uint8_t { origin, target };

// Room for one fragment, and what is needed to lend it and take it back.
struct Slot {
  FragmentId id{};
  std::span<std::byte> memory;
  Step step;
  std::unique_ptr<Lease> lease;
  Peer* peer = nullptr;  // null while the slot is free

  // Whether both our NIC and the peer are done with the fragment's memory. Starts the revocation.
  bool reclaim() const { return !step.pending && lease->revoke(); }
};

// Pinned memory for settings.staging_depth fragments. Each side has a pool of its own: with one
// for both, two PEs could fill theirs with offers to each other and have none left to serve them.
class StagingPool {
 public:
  StagingPool(Fabric& fabric, const Settings& settings, Side side);
  ~StagingPool();

  const std::shared_ptr<const Region>& region() const { return region_; }
  size_t depth() const { return slots_.size(); }
  bool idle() const { return in_use_ == 0; }
  bool full() const { return in_use_ == depth(); }
  bool serves(const Peer& peer) const;
  Slot& operator[](size_t index) { return slots_[index]; }

  // Returns the slot's index. The pool is not full.
  size_t take(Peer& peer);
  void release(Slot& slot);

  // The index of the slot that `peer` means. Throws if it has none of that generation.
  size_t find(const Peer& peer, FragmentId id) const;

  static Side side_of(FragmentId id);

 private:
  Mapping memory_;
  std::shared_ptr<const Region> region_;
  std::vector<Slot> slots_;
  size_t in_use_ = 0;
  size_t next_ = 0;
};

}  // namespace transom
