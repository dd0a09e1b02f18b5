// What the contexts of a PE share to move GPU memory. Pinning, allocating and loading are slow and
// may wait for the program's kernels, so all of it is made ahead.
#pragma once

#include <functional>
#include <mutex>

#include "base/pool.h"
#include "cuda/bounce_buffer.h"
#include "cuda/gpu_memory.h"

namespace transom {

class Buffers;
class Registry;

// Thread-safe.
class GpuResources : Immovable {
 public:
  // Several fragments of a rendezvous, so that those overlap each other too.
  static constexpr size_t bounce_size = 1 * MiB;

  static constexpr size_t scratch_size = 8 * MiB;

  GpuResources(GpuMemory& memory, Buffers& buffers, Registry& registry)
      : memory_(memory), buffers_(buffers), registry_(registry) {}
  ~GpuResources();

  // For the GPU heap's first allocation, or an earlier transfer of GPU memory. Later calls do
  // nothing.
  void open();

  // Before the program's first call: has open() call `handler` once the driver has started.
  void when_opened(std::function<void()> handler) { on_opened_ = std::move(handler); }

  // For the end of a call that changes a heap. It does nothing before open().
  void pin_host_heaps();

  // After open().
  Pool<BounceBuffer>& bounce_buffers() { return bounce_buffers_; }

  // For the GPU heap's first allocation. Throws if kernels cannot be had.
  void prepare_reductions();

  // Null unless that has succeeded. A kernel's operands from other hosts go through the scratch.
  GpuKernels* kernels() const { return kernels_.get(); }
  Pool<std::unique_ptr<GpuRange>>& scratch() { return scratch_; }

 private:
  GpuMemory& memory_;
  Buffers& buffers_;
  Registry& registry_;

  std::function<void()> on_opened_;
  std::mutex opening_;
  std::atomic<bool> is_open_ = false;
  Pool<BounceBuffer> bounce_buffers_;
  Pool<std::unique_ptr<GpuRange>> scratch_;
  std::unique_ptr<GpuKernels> kernels_;
};

}  // namespace transom
