// The memory of all of a PE's batches and results. It has one budget, whatever the number of peers
// and contexts. Any thread may use it, and takes no lock.
#pragma once

#include <array>
#include <atomic>
#include <memory>

#include "base/bytes.h"
#include "base/owned.h"

namespace transom {

// A stream shares it for as long as it has bytes to send from it, or results to store by it.
struct BatchBuffer {
  std::shared_ptr<std::byte> bytes;
  size_t size = 0;
  bool over_budget = false;  // its holder sends what it has written, and lets it go
};

// It outlives its buffers.
class BatchMemory : Immovable {
 public:
  static constexpr size_t smallest = 1 * KiB;
  // A send takes a few microseconds, which is under a nanosecond for each request in this much.
  static constexpr size_t largest = 128 * KiB;

  explicit BatchMemory(size_t budget) : budget_(budget) {}
  ~BatchMemory();

  // The size for a buffer that is likely to be filled. It falls as more buffers are in use.
  size_t share() const;

  // Never less than `least`, so that stopped peers which hold the whole budget delay nobody else.
  BatchBuffer take(size_t least, size_t wanted);

  // Whether a holder should let go of a buffer that it has no use for right now.
  bool is_short() const { return used() > budget_ / 2; }
  size_t used() const { return used_.load(std::memory_order_relaxed); }

 private:
  std::byte* take_spare();
  void give_back(std::byte* bytes, size_t size);

  size_t budget_;
  // Relaxed: they only count. Spare buffers count as used.
  std::atomic<size_t> used_ = 0;
  std::atomic<size_t> buffers_ = 0;
  // Of the largest size. malloc would return their pages to the kernel between two batches.
  std::array<std::atomic<std::byte*>, 8> spares_{};
};

}  // namespace transom
