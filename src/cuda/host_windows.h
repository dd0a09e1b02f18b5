// Pinned views of host heaps, which let the GPU copy at full bus speed. Each view is a second
// mapping of the pages, because the program may register the first with CUDA itself, and the
// program's own copies would fail where they crossed from one registration into the next.
#pragma once

#include <map>
#include <mutex>

#include "cuda/gpu.h"

namespace transom {

// Thread-safe.
class HostWindows {
 public:
  explicit HostWindows(Gpu& gpu) : gpu_(gpu) {}

  struct Window {
    std::span<std::byte> pages;  // where the heap is mapped
    Mapping alias;               // empty if the pages cannot be pinned
    std::unique_ptr<Pinning> pinning;
  };

  struct View {
    std::span<std::byte> bytes;
    std::shared_ptr<const Window> window;  // to be kept until the copy is done
  };

  // A view, pinned if possible, of a prefix of the `size` bytes at `offset` of the heap at `base`.
  View view(std::byte* base, size_t offset, size_t size);

  // Drops the windows that overlap `pages`. Call this when a heap releases or commits them.
  void close(std::span<const std::byte> pages);

 private:
  Window open(std::span<std::byte> pages);

  Gpu& gpu_;
  std::mutex mutex_;
  std::map<const std::byte*, std::shared_ptr<const Window>> windows_;  // by the end of their pages
};

}  // namespace transom
