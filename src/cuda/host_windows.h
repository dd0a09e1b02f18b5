// Pinned views of host heaps, which let the GPU copy at full bus speed. Each view is a second
// mapping of the pages, because the program may register the first with CUDA itself, and the
// program's own copies would fail where they crossed from one registration into the next.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "base/clock.h"
#include "cuda/gpu.h"
#include "memory/segment.h"

namespace transom {

// Thread-safe. Pinning and unpinning are slow and may wait for kernels. So only pin_next() and
// unpin_closed() call the driver, and they hold no lock meanwhile.
class HostWindows {
 public:
  // It pins the first `limit` bytes of this PE's heap, and as much of its neighbours' together.
  HostWindows(const SymmetricMemory& memory, size_t limit) : memory_(memory), limit_(limit) {}

  struct Window {
    std::span<std::byte> pages;  // where the heap is mapped
    Mapping alias;
    std::unique_ptr<Pinning> pinning;  // null if the pages cannot be pinned
  };

  struct View {
    std::span<std::byte> bytes;
    std::shared_ptr<const Window> window;  // to be kept until the copy is done; may be null
  };

  // A view, pinned if possible, of a prefix of `bytes`, which lie in a host heap.
  View view(std::span<std::byte> bytes) const;

  // Every PE's heap has committed those pages, or is releasing them. The second closes their
  // windows, which view() then never gives again.
  void add(Interval pages);
  void remove(Interval pages);
  Clock::time_point last_removal() const { return last_removal_; }

  // Between these, no page is pinned.
  void pause();
  void resume() { is_paused_.store(false, std::memory_order_release); }  // after remove()

  bool has_gaps() const { return has_gaps_; }
  bool has_closed() const { return has_closed_; }

  // These two are for one thread. The first gives a window to some committed pages that have none,
  // and returns false if there are no such pages. The second spares windows that copies still use.
  bool pin_next(Gpu& gpu);
  void unpin_closed();

 private:
  // These two need the mutex.
  View find(std::span<std::byte> bytes) const;
  void list_gaps();

  const SymmetricMemory& memory_;
  size_t limit_;
  std::atomic<bool> has_gaps_ = false;  // that gaps_ does not list
  std::atomic<bool> has_closed_ = false;
  std::atomic<bool> is_paused_ = false;
  std::atomic<Clock::time_point> last_removal_{};

  mutable std::mutex mutex_;  // over the rest
  IntervalSet committed_;
  std::vector<std::span<std::byte>> gaps_;
  const Window* opening_ = nullptr;  // it is being pinned, and none of its pages has been released
  std::map<const std::byte*, std::shared_ptr<const Window>> windows_;  // by the end of their pages
  std::vector<std::shared_ptr<const Window>> closed_;
};

}  // namespace transom
