// Two host buffers, so that the GPU copies one while the network moves the other.
#pragma once

#include "cuda/gpu.h"
#include "memory/mapping.h"

namespace transom {

class BounceBuffer {
 public:
  explicit BounceBuffer(size_t size) : memory_(map_private(2 * size)) {}

  // This may wait for the program's kernels. The buffers work without it, but more slowly.
  void pin(Gpu& gpu) { pinning_ = gpu.try_to_pin(both()); }

  std::span<std::byte> both() const { return memory_.range(); }
  std::span<std::byte> front() const { return both().subspan(turn_ * size(), size()); }
  size_t size() const { return memory_.size() / 2; }
  void turn() { turn_ ^= 1; }

 private:
  Mapping memory_;
  std::unique_ptr<Pinning> pinning_;
  size_t turn_ = 0;
};

}  // namespace transom
