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

  struct Window {
    std::span<std::byte> pages;  // where the heap is mapped
    Mapping alias;               // empty if they cannot be pinned
    std::unique_ptr<Pinning> pinning;
  };

  struct View {
    std::span<std::byte> bytes;
    std::shared_ptr<const Window> window;  // to be kept until the copy is done
  };

  // The front of `size` bytes at `offset` of a heap that is mapped at `base`: pinned, if it can be.
  View view(std::byte* base, size_t offset, size_t size);

  // For a part of a heap that loses its pages or gets new ones.
  void close(std::span<const std::byte> pages);

 private:
  Window open(std::span<std::byte> pages);

  Gpu& gpu_;
  std::mutex mutex_;
  std::map<const std::byte*, std::shared_ptr<const Window>> windows_;  // by the end of their pages
};

}  // namespace transom
