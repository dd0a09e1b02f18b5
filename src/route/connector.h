// Sets up whatever leads to a peer, on its first use, and answers peers that do the same. Any
// thread may use it, without the engine's lock.
#pragma once

#include <list>

#include "route/networks.h"
#include "route/pieces.h"
#include "transport/socket/dialer.h"
#include "transport/socket/listener.h"

namespace transom {

class Connector final : Messenger::Owner, Immovable {
 public:
  // `on_errand` gets, under the engine's lock, the visitors that come for anything but a link.
  Connector(Census& census, Networks& networks, Engine& engine, const SymmetricMemory& memory,
            const Pieces& pieces, const Settings& settings, Counters& counters,
            std::function<void(Visitor)> on_errand,
            std::function<void(const std::string&)> on_failure);

  Messenger& messenger() { return messenger_; }

  // Whether or not it is connected. This PE is a peer too, without links.
  Peer& peer(int pe);

  // The link that carries messages to `peer`.
  Link& data_link(Peer& peer);

  Piece piece(Peer& peer, Address address);
  Circuit& circuit(Peer& peer, Lane& lane);

  Dialer dial(int pe, Purpose purpose, Clock::duration timeout) const;

 private:
  enum class Topic : uint32_t { piece, circuit, conduit };
  struct Call;

  Link& control_link(Peer& peer);
  void connect(Peer& peer);
  void adopt(Peer& peer, Descriptor socket);
  void admit(Visitor visitor);
  template <class Result>
  Result call(Peer& peer, const Call& call);
  void answer_call(Peer& peer, std::span<const std::byte> call,
                   std::span<std::byte> result) override;
  void answer(Peer& peer, const Call& call, std::span<std::byte> result);
  bool tidy() override;
  void stop_listening() noexcept override { listeners_.clear(); }

  const Census& census_;
  Networks& networks_;
  Engine& engine_;
  const Pieces& pieces_;
  std::chrono::seconds timeout_;
  std::function<void(Visitor)> on_errand_;
  Messenger messenger_;
  std::list<Listener> listeners_;
  std::multimap<int, Piece> known_pieces_;  // by PE, under the engine's lock
};

}  // namespace transom
