// The side of a rendezvous whose memory the NIC cannot reach. Each fragment passes through a slot.
#pragma once

#include <deque>

#include "protocol/staging.h"

namespace transom {

class RendezvousTarget {
 public:
  RendezvousTarget(Fabric& fabric, const SymmetricMemory& memory, const Settings& settings,
                   Counters& counters);

  // An rts_pull, rts_push or rtr_req.
  void take(Peer& peer, const Header& header, const Offer& offer);
  void take_notice(Peer& peer, FragmentId id);

  std::span<std::byte> staging() const { return pool_.region()->range(); }

  bool serves(const Peer& peer) const { return pool_.serves(peer); }

  // Does all that can be done now. Returns whether that was anything.
  bool advance();

 private:
  enum class Stage : uint8_t {
    lending,  // the key is not live yet
    lent,     // the origin may write
    moving,   // only our own NIC may still be at work
  };

  struct Fragment {
    Peer* peer = nullptr;
    Kind kind{};
    bool wants_ats = false;
    bool on_gpu = false;
    std::span<std::byte> memory;
    Offer offer{};
    Stage stage = Stage::moving;
  };

  void launch(const Fragment& request);
  bool advance(Slot& slot, Fragment& fragment);
  bool copy(const Fragment& fragment, std::byte* to, const std::byte* from);
  static void answer(const Fragment& fragment, Kind kind, Status status = Status::ok);

  const SymmetricMemory& memory_;
  Counters& counters_;
  StagingPool pool_;
  std::vector<Fragment> fragments_;  // by slot
  // An origin has no more fragments than we have slots, which bounds its part of this.
  std::deque<Fragment> waiting_;
};

}  // namespace transom
