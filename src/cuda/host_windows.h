// Pinned views of host heaps, which let the GPU copy at full bus speed. Each view is a second
// mapping of the pages, because the program may register the first with CUDA itself, and the
// program's own copies would fail where they crossed from one registration into the next.
#pragma once

#include <map>
#include <mutex>

#include "cuda/gpu.h"
#include "memory/segment.h"

namespace transom {

// Thread-safe. Pinning is slow and may wait for kernels, so view() never does it.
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

  // Every PE's heap has committed those pages, or is releasing them.
  void add(Interval pages);
  void remove(Interval pages);

  // Pins what is committed and has no window. No PE may be releasing such pages meanwhile.
  void pin(Gpu& gpu);

 private:
  void pin_gaps(Gpu& gpu, std::byte* base, Interval pages);

  const SymmetricMemory& memory_;
  size_t limit_;
  std::mutex changing_;  // over these two; it is taken first
  IntervalSet committed_;
  bool has_gaps_ = false;
  mutable std::mutex mutex_;
  std::map<const std::byte*, std::shared_ptr<const Window>> windows_;  // by the end of their pages
};

}  // namespace transom
