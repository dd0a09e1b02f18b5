// Lanes outlive the contexts that use them, so that a new context finds its connections made.
#pragma once

#include <mutex>

#include "transport/rdma.h"

namespace transom {

// Any thread may use it.
class LanePool {
 public:
  LanePool(Fabric* fabric, const Registry& registry, Progress& progress)
      : fabric_(fabric), registry_(registry), progress_(progress) {}

  // Call it before the heap can take all that may be pinned.
  void open_first() {
    if (fabric_ != nullptr) give_back(fabric_->open_lane(registry_, progress_, first_ring));
  }

  std::unique_ptr<Lane> take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return fabric_->open_lane(registry_, progress_, later_rings);
    std::unique_ptr<Lane> lane = std::move(idle_.back());
    idle_.pop_back();
    return lane;
  }

  void give_back(std::unique_ptr<Lane> lane) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(lane));
  }

 private:
  // Most programs have one context, and some have one for each thread.
  static constexpr size_t first_ring = 512 * KiB;
  static constexpr size_t later_rings = 64 * KiB;

  Fabric* fabric_;
  const Registry& registry_;
  Progress& progress_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Lane>> idle_;
};

}  // namespace transom
