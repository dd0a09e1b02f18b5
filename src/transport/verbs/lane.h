// The direct route of one context.
#pragma once

#include <unordered_map>

#include "transport/verbs/bounce_ring.h"

namespace transom::verbs {

// What the circuits of one lane share.
struct LaneCommons {
  const Rails& rails;
  Registry::View registry;
  SendPool pool;
  BounceRing ring;
};

class VerbsLane final : public Lane {
 public:
  VerbsLane(const Rails& rails, const Registry& registry, Progress& progress, QueueWatch& watch,
            size_t bounce_size)
      : commons_{rails, Registry::View(registry), {rails, progress, watch}, {rails, bounce_size}} {}

  Circuit& circuit(int pe, unsigned rails, const Health& health, const Exchange& exchange) override;
  void set_batching(bool batching) override { commons_.pool.set_batching(batching); }

 private:
  LaneCommons commons_;
  std::unordered_map<int, std::unique_ptr<Circuit>> circuits_;
};

}  // namespace transom::verbs
