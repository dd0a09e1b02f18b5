// Pinned views of host heaps, through which the GPU copies at the speed of the bus. Each is a
// second mapping of the pages: the program may want to register the first with CUDA itself, and a
// copy of its own would fail where it crossed from one registration into the next.
#pragma once

#include <map>
#include <mutex>

#include "cuda/gpu.h"

namespace transom {

// Any thread may use it.
class HostWindows {
 public:
  explicit HostWindows(Gpu& gpu) : gpu_(gpu) {}

  // The front of `size` bytes at `offset` of a heap that is mapped at `base`: pinned, if it can be.
  std::span<std::byte> view(std::byte* base, size_t offset, size_t size);

 private:
  struct Window {
    std::span<std::byte> pages;  // where the heap is mapped
    Mapping alias;               // empty if they cannot be pinned
    std::unique_ptr<Pinning> pinning;
  };

  Window open(std::span<std::byte> pages);

  Gpu& gpu_;
  std::mutex mutex_;
  std::map<const std::byte*, Window> windows_;  // by the end of their pages
};

}  // namespace transom
