// The side of a rendezvous that asked for it. It cuts transfers into fragments, each with a
// handshake of its own, and keeps as many under way as it has slots.
#pragma once

#include <list>

#include "protocol/message_stream.h"
#include "protocol/staging.h"

namespace transom {

// The bytes of one context's transfers to one peer that are still under way. Any thread may read
// them; the release that lowers one follows the last use of the buffer.
struct TransferCounts {
  std::atomic<uint64_t> bytes_using_buffer = 0;
  std::atomic<uint64_t> bytes_unfinished = 0;

  std::atomic<unsigned> waiting = 0;  // transfers that have bytes in no fragment yet
  // Whether one has failed while the peer lived. The cause is under the engine's lock.
  std::atomic<bool> refused = false;
  std::string cause;

  bool has_room() const { return waiting < 64; }
  void finish(size_t bytes) {
    bytes_using_buffer -= bytes;
    bytes_unfinished -= bytes;
  }
  void refuse(const std::string& why) {
    if (!refused.exchange(true)) cause = why;
  }
};

struct Transfer {
  Peer* peer = nullptr;
  TransferCounts* counts = nullptr;
  bool put = false;
  std::span<std::byte> local;
  Address remote{};
};

class RendezvousOrigin {
 public:
  RendezvousOrigin(Transport& transport, const Registry& registry, const Settings& settings,
                   Counters& counters);

  // The next advance() sends it, which PeerTable::poll() calls.
  void enqueue(const Transfer& transfer);

  // Drops what has not started. advance() winds up the fragments of a failed peer.
  void cancel(const Peer& peer);

  // An rtr, ats or done.
  void take(Peer& peer, const Header& header, std::span<const std::byte> payload);
  void take_notice(Peer& peer, FragmentId id);

  bool serves(const Peer& peer) const { return pool_.serves(peer); }

  bool is_idle() const { return pool_.idle(); }
  bool has_waiting() const { return !waiting_.empty(); }

  // Does all that can be done now. Returns whether that was anything.
  bool advance();

 private:
  enum class Stage : uint8_t {
    lending,   // the lease's key is not valid yet
    offered,   // the target may touch our memory, or is to say where to write
    accessed,  // the target has finished with it
    declined,  // the target has no slot for it
    concluded,
  };

  // A part of a transfer that travels in messages, since stopped peers hold every slot at one end.
  struct Copy {
    Transfer part;
    size_t sent = 0;
    MessageStream::Sender sender{};
  };

  struct Fragment {
    Transfer part;
    Kind kind{};
    Stage stage{};
    bool data_arrived = false;  // matters only for a get
    bool staged = false;
    bool holds_buffer = false;
    std::span<std::byte> exposed;  // the buffer itself, or the slot in its place
    std::shared_ptr<const MemoryRegion> region;
    LentPlace place;
    Copy copy{};  // of `exposed`, once it is declined
  };

  void launch();
  bool fall_back_to_messages();
  bool advance(Copy& copy) const;
  Transfer take_front(std::list<Transfer>::iterator transfer, size_t size);
  void use_slot_as_buffer(Slot& slot, Fragment& fragment);
  static void lend(Slot& slot, Fragment& fragment);
  bool advance_lease(Slot& slot, Fragment& fragment);
  bool advance(Slot& slot, Fragment& fragment);
  static void release_buffer(Fragment& fragment);

  Counters& counters_;
  Registry::View registry_;
  Kind put_kind_;
  StagingPool pool_;
  std::vector<Fragment> fragments_;  // by slot
  std::list<Transfer> waiting_;
  std::list<Copy> copies_;
  unsigned next_rail_ = 0;
};

}  // namespace transom
