// What a Node is made of, for the route layer alone.
#pragma once

#include "route/backing.h"
#include "route/herald.h"
#include "route/lane_pool.h"
#include "route/node.h"

namespace transom {

// Each part may refer to those above it. `pieces` and `connector` also call `herald`, later on.
struct Node::Parts {
  Parts(Bootstrap& bootstrap, Settings settings, const StaticData& statics, size_t control_size,
        FailureHandler on_failure, ExitHandler on_exit);
  ~Parts() { engine.stop(); }

  void receive(Visitor visitor);

  Settings settings;
  Counters counters;
  Census census;
  SymmetricMemory memory;
  Backing backing;
  GpuMemory gpus;
  Engine engine;
  Networks networks;
  Pieces pieces;
  Connector connector;
  Herald herald;
  LanePool lanes;
};

}  // namespace transom
