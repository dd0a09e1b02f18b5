// The local memory whose registration is decided: symmetric pieces and registered buffers. No other
// registration is cached, so no key can outlive the mapping that it was made for.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "transport/memory_region.h"

namespace transom {

class Registry : Immovable {
 public:
  // The first part of a buffer, up to the next boundary between registry entries.
  struct Extent {
    size_t size;
    std::shared_ptr<const MemoryRegion> region;  // null if the NIC cannot reach it
    bool known;  // listed in the registry; without a region, it must stay unregistered
  };

  // One thread's cache of the registry. A lookup takes no lock unless the registry has changed.
  class View {
   public:
    explicit View(const Registry& registry) : registry_(registry) {}

    // `written`: the NIC will write the buffer, which a read-only region does not allow.
    Extent find(const void* start, size_t size, bool written);

   private:
    struct Entry {
      std::span<std::byte> range;
      std::weak_ptr<const MemoryRegion> region;
    };

    void refresh();

    const Registry& registry_;
    uint64_t generation_ = 0;
    std::vector<Entry> entries_;
  };

  // `region` may be null. Throws if `range` overlaps an existing entry.
  void add(std::span<std::byte> range, std::shared_ptr<const MemoryRegion> region);

  // Returns whether a range started at `start`.
  bool remove(const void* start);

 private:
  struct Entry {
    std::span<std::byte> range;
    std::shared_ptr<const MemoryRegion> region;
  };

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;            // by address
  std::atomic<uint64_t> generation_ = 0;  // relaxed: a view that sees it change takes the lock
};

}  // namespace transom
