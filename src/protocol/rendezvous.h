// A PE's two parts in transfers to memory that the target's NIC cannot reach, or for which
// the origin's context has no queue pair.
#pragma once

#include "protocol/rendezvous_origin.h"
#include "protocol/rendezvous_target.h"

namespace transom {

struct Rendezvous {
  Rendezvous(Transport& transport, const Registry& registry, const SymmetricMemory& memory,
             const Settings& settings, Counters& counters)
      : origin(transport, registry, settings, counters),
        target(transport, memory, settings, counters) {}

  // Does all that can be done now. Returns whether that was anything.
  bool advance() {
    const bool moved = target.advance();
    return origin.advance() || moved;
  }

  // If so, advance() must be called again within StagingPool::patience.
  bool has_waiting() const { return origin.has_waiting() || target.has_waiting(); }

  bool is_idle() const { return origin.is_idle() && target.is_idle(); }

  // Whether a slot, and so perhaps a key, is still held for `peer`.
  bool serves(const Peer& peer) const { return origin.serves(peer) || target.serves(peer); }

  RendezvousOrigin origin;
  RendezvousTarget target;
};

}  // namespace transom
