// Sets up whatever leads to a peer, on its first use, and answers peers that do the same. Any
// thread may use it, without the engine's lock.
#pragma once

#include <list>

#include "base/interval.h"
#include "route/networks.h"
#include "route/note.h"
#include "route/pieces.h"
#include "transport/socket/dialer.h"
#include "transport/socket/listener.h"
#include "transport/ticker.h"

namespace transom {

class Connector final : Messenger::Owner, Immovable {
 public:
  // It is told under the engine's lock.
  class Observer {
   public:
    // One that comes for anything but a link.
    virtual void receive(Visitor visitor) = 0;
    virtual void connected(Peer& peer) = 0;
    virtual void take_note(Peer& peer, const Note& note, const std::string& text) = 0;
    virtual void bereaved(Peer& peer) = 0;

   protected:
    ~Observer() = default;
  };

  Connector(Census& census, Networks& networks, Engine& engine, const SymmetricMemory& memory,
            const Pieces& pieces, const Settings& settings, Counters& counters, Observer& observer,
            std::function<void(const std::string&)> on_failure);

  Messenger& messenger() { return messenger_; }

  // Whether or not it is connected. This PE is a peer too, without links.
  Peer& peer(int pe);

  // Waits for a socket to `peer`, however long that is stopped.
  void connect(Peer& peer);

  // These are for a holder of the lock. A call that was started goes on by itself.
  Peer& find(int pe) { return messenger_.find_or_add(pe, census_.directory.name_of(pe)); }
  void start_calling(Peer& peer);
  // Breaks this PE down if a failed peer turns out to live, and to have cut it off.
  void inquire_after(Peer& peer);
  bool calling(const Peer& peer) const { return calls_.contains(peer.pe()); }

  // The link that carries messages to `peer`.
  Link& data_link(Peer& peer);

  Piece piece(Peer& peer, Address address);
  // Whoever keeps a copy of a piece drops it when releases() changes. Relaxed: the program orders
  // the allocation that brings new keys before the transfers that need them.
  void forget_pieces(SegmentId segment, Interval pages) noexcept;
  uint64_t releases() const { return releases_.load(std::memory_order_relaxed); }

  Circuit& circuit(Peer& peer, Lane& lane);

  Dialer dial(int pe, Purpose purpose, Clock::duration timeout, uint64_t subject = 0) const;

 private:
  enum class Topic : uint32_t { piece, circuit, conduit };
  struct Request;

  // A call for a link. Whichever thread wants the link takes it further.
  struct Outgoing {
    std::optional<Dialer> dialer;  // empty while the peer's own call is due
    Clock::time_point since = Clock::now();
    Clock::time_point retry{};
    bool overdue = false;
  };

  Link& control_link(Peer& peer);
  void advance(Peer& peer);
  void advance(Peer& peer, Outgoing& call);
  void advance_soon();
  void advance_all();
  bool advance_inquiry(int pe, Dialer& inquiry);
  void adopt(Peer& peer, Descriptor socket);
  void admit(Visitor visitor);
  template <class Result>
  Result ask(Peer& peer, const Request& request);
  void answer_call(Peer& peer, std::span<const std::byte> request,
                   std::span<std::byte> result) override;
  void answer(Peer& peer, const Request& request, std::span<std::byte> result);
  void take_note(Peer& peer, std::span<const std::byte> note) override;
  void bereaved(Peer& peer) noexcept override;
  bool tidy() override;
  void stop_listening() noexcept override { listeners_.clear(); }

  const Census& census_;
  Networks& networks_;
  Engine& engine_;
  const Pieces& pieces_;
  std::chrono::seconds timeout_;
  Observer& observer_;
  Messenger messenger_;
  std::list<Listener> listeners_;
  std::atomic<uint64_t> releases_ = 0;

  // Under the engine's lock, and by PE.
  std::map<int, Outgoing> calls_;
  std::map<int, Dialer> inquiries_;
  std::multimap<int, Piece> known_pieces_;
  std::optional<Ticker> ticker_;  // for calls that no thread waits for
};

}  // namespace transom
