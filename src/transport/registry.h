// The local memory whose registration is settled: symmetric pieces and the buffers that the user
// registered. Nothing else is remembered, so no key can outlive the mapping that it was made for.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "transport/region.h"

namespace transom {

class Registry : Immovable {
 public:
  // The front of a buffer, as far as one answer holds.
  struct Extent {
    size_t size;
    std::shared_ptr<const Region> region;  // null if the NIC cannot reach it
    bool known;                            // with no region: it is to stay unregistered
  };

  // Looks buffers up for one thread at a time, without a lock while the registry stays the same.
  class View {
   public:
    explicit View(const Registry& registry) : registry_(registry) {}

    // `written`: the NIC is to write it, which a read-only region does not allow.
    Extent find(const void* start, size_t size, bool written);

   private:
    struct Entry {
      std::span<std::byte> range;
      std::weak_ptr<const Region> region;
    };

    void refresh();

    const Registry& registry_;
    uint64_t generation_ = 0;
    std::vector<Entry> entries_;
  };

  // `region` may be null. Throws if `range` overlaps one that is here.
  void add(std::span<std::byte> range, std::shared_ptr<const Region> region);

  // Returns whether a range started at `start`.
  bool remove(const void* start);

 private:
  struct Entry {
    std::span<std::byte> range;
    std::shared_ptr<const Region> region;
  };

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;            // by address
  std::atomic<uint64_t> generation_ = 0;  // relaxed: a view that sees it change takes the lock
};

}  // namespace transom
