// The rendezvous target, whose memory the NIC cannot reach. It stages each fragment in a slot.
#pragma once

#include <deque>

#include "protocol/staging.h"

namespace transom {

class RendezvousTarget {
 public:
  RendezvousTarget(Transport& transport, const SymmetricMemory& memory, const Settings& settings,
                   Counters& counters);

  // Handles an rts_pull, rts_push or rtr_req frame.
  void take(Peer& peer, const Header& header, const Offer& offer);
  void take_notice(Peer& peer, FragmentId id);

  std::span<std::byte> staging() const { return pool_.region()->range(); }

  bool serves(const Peer& peer) const { return pool_.serves(peer); }
  bool is_idle() const { return pool_.idle(); }
  bool has_waiting() const { return !waiting_.empty(); }

  // Advances every fragment as far as possible without waiting. Returns whether any moved.
  bool advance();

 private:
  enum class Stage : uint8_t {
    lending,  // the lease's key is not valid yet
    lent,     // the origin may write
    moving,   // waiting only for our own NIC
    loading,  // a get's data is being copied to the slot
    storing,  // a put's data is being copied from it
  };

  struct Fragment {
    Peer* peer = nullptr;
    Kind kind{};
    bool wants_ats = false;
    bool on_gpu = false;
    std::span<std::byte> memory;
    Offer offer{};
    Stage stage = Stage::moving;
    std::optional<Status> copied{};
  };

  void launch(const Fragment& request);
  void decline_waiting();
  bool advance(Slot& slot, Fragment& fragment);
  bool offer_slot(Slot& slot, Fragment& fragment);
  void copy(Fragment& fragment, std::byte* to, const std::byte* from);
  bool finish_copy(Slot& slot, Fragment& fragment);
  static void answer(const Fragment& fragment, Kind kind, Status status = Status::ok);

  const SymmetricMemory& memory_;
  Counters& counters_;
  StagingPool pool_;
  std::vector<Fragment> fragments_;  // by slot
  // Fragments that wait for a slot. Each origin may have at most as many as the pool has slots.
  std::deque<Fragment> waiting_;
};

}  // namespace transom
