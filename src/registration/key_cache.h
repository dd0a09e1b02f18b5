// The peers' pieces and their keys. A PE asks a piece's owner on first use, and keeps the answer.
#pragma once

#include <atomic>
#include <map>
#include <optional>

#include "base/interval.h"
#include "control/connection_manager.h"
#include "registration/registration_table.h"

namespace transom {

class KeyCache : Immovable {
 public:
  // It answers the peers' questions from `own`.
  KeyCache(ControlPlane& control, ConnectionManager& connections, const RegistrationTable& own);

  // These two need the engine's lock. The first returns nothing until the owner has answered, and
  // throws if it has no such memory.
  std::optional<Piece> find(Peer& owner, Address address);
  void forget(SegmentId segment, Interval pages) noexcept;

  // Whoever keeps a copy of a piece drops it when this changes. Relaxed: the program orders the
  // allocation that brings new keys before the transfers that need them.
  uint64_t generation() const { return generation_.load(std::memory_order_relaxed); }

 private:
  struct Question {
    Address address;
    std::shared_ptr<const ControlReply> reply{};
  };

  ConnectionManager& connections_;
  std::atomic<uint64_t> generation_ = 0;
  // By PE.
  std::multimap<int, Piece> pieces_;
  std::map<int, Question> questions_;
};

}  // namespace transom
