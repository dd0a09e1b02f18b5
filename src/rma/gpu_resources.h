// What the contexts of a PE share to move GPU memory. Pinning, allocating and loading are slow and
// may wait for the program's kernels, so no transfer does any of that.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "base/pool.h"
#include "cuda/bounce_buffer.h"
#include "cuda/gpu_memory.h"
#include "progress/driver_thread.h"
#include "progress/wait.h"

namespace transom {

class Buffers;
class Registry;

// Waits for one of a pool's buffers.
template <class Item>
typename Pool<Item>::Loan borrow(Pool<Item>& pool, Progress& progress) {
  typename Pool<Item>::Loan loan;
  wait_until(
      progress, [&] { return (loan = pool.try_to_borrow()) != nullptr; },
      [] { return std::string("other threads' transfers of GPU memory"); });
  return loan;
}

// Thread-safe.
class GpuResources : Immovable {
 public:
  // Several fragments of a rendezvous, so that those overlap each other too.
  static constexpr size_t bounce_size = 1 * MiB;

  static constexpr size_t scratch_size = 8 * MiB;

  GpuResources(GpuMemory& memory, Buffers& buffers, Registry& registry)
      : memory_(memory), buffers_(buffers), registry_(registry) {}
  ~GpuResources();

  // For a transfer of GPU memory. It makes streams and buffers, and pins nothing. Later calls do
  // nothing.
  void open();
  // For the GPU heap's first allocation.
  void open_for_heap();

  // Before the program's first call: has both call `handler`, once the driver has started.
  void when_opened(std::function<void()> handler) { on_opened_ = std::move(handler); }

  // For the end of a call that changes a heap. They have the pinning thread pin the buffers and
  // bring the host heaps' windows up to date, and only the second waits for that. They do nothing
  // before open().
  void pin_soon();
  void pin_now();
  // For an allocation that lacks memory: waits up to 1 s for freed pages to be unpinned.
  void await_unpinning();
  // For an exit handler: no call of that thread may meet the driver's end.
  void stop_pinning();

  // After open().
  Pool<BounceBuffer>& bounce_buffers() { return bounce_buffers_; }

  // For the GPU heap's first allocation. Throws if kernels cannot be had.
  void prepare_reductions();

  // Null unless that has succeeded. A kernel's operands from other hosts go through the scratch.
  GpuKernels* kernels() const { return kernels_.get(); }
  Pool<std::unique_ptr<GpuRange>>& scratch() { return scratch_; }

  // Whether it lies in the GPU heap or the scratch. This does not ask the driver.
  bool is_own_gpu_memory(const void* pointer, const SymmetricMemory& symmetric) const;

 private:
  void pin();

  GpuMemory& memory_;
  Buffers& buffers_;
  Registry& registry_;

  std::function<void()> on_opened_;
  std::mutex opening_;
  std::atomic<bool> is_open_ = false;
  Pool<BounceBuffer> bounce_buffers_;
  Pool<std::unique_ptr<GpuRange>> scratch_;
  std::atomic<const std::byte*> scratch_start_ = nullptr;
  std::unique_ptr<GpuKernels> kernels_;

  std::atomic<bool> buffers_are_pinned_ = false;
  std::atomic<bool> is_pin_posted_ = false;  // and has not begun
  std::atomic<bool> is_pinning_ = false;
  std::atomic<bool> is_awaited_ = false;
  std::atomic<bool> is_stopped_ = false;
  std::optional<DriverThread> pinner_;  // from open() on
};

}  // namespace transom
