// What a Node is made of, for the route layer alone.
#pragma once

#include "route/backing.h"
#include "route/buffers.h"
#include "route/herald.h"
#include "route/lane_pool.h"
#include "route/node.h"

namespace transom {

// Each part may refer to those above it. Some also call later ones, later on.
struct Node::Parts final : Connector::Observer {
  Parts(Bootstrap& bootstrap, Settings settings, const StaticData& statics, size_t control_size,
        std::function<void(const std::string&)> on_failure, ExitHandler on_exit);
  ~Parts() { engine.stop(); }

  void receive(Visitor visitor) override;
  void take_note(Peer& peer, const Note& note, const std::string& text) override;
  void connected(Peer& peer) override { survival.connected(peer); }
  void bereaved(Peer& peer) override {
    PendingPuts::of(memory, memory.pe()).forget_writer(peer.pe());
    survival.bereaved(peer);
  }

  Settings settings;
  Counters counters;
  Census census;
  SymmetricMemory memory;
  Backing backing;
  GpuMemory gpus;
  Engine engine;
  Networks networks;
  Registrar registrar;
  Pieces pieces;
  Buffers buffers;
  Connector connector;
  Survival survival;
  Vigil vigil;
  Herald herald;
  LanePool lanes;
  std::optional<Ticker> circuit_ticker;

  // Under the engine's lock.
  GroupReader group_reader;
  TreeSockets tree;
};

}  // namespace transom
