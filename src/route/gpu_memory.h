// This PE's use of a GPU: its heap there, and the mappings of its neighbours' heaps. Any thread may
// ask; one at a time changes the heap.
#pragma once

#include <optional>
#include <set>

#include "base/settings.h"
#include "cuda/host_windows.h"
#include "memory/segment.h"
#include "route/census.h"

namespace transom {

class GpuMemory : Immovable {
 public:
  GpuMemory(const Census& census, SymmetricMemory& memory, const Settings& settings,
            Counters& counters);

  // Loads the driver, if that has not been done. Throws with the reason why there is no GPU.
  void opt_in();

  // Acquire: pairs with opt_in(), and publishes gpu().
  bool in_use() const { return in_use_.load(std::memory_order_acquire); }
  Gpu& gpu() const { return *gpu_; }

  // Whether the CPU must keep off `pointer`. Always false unless in_use().
  bool holds(const void* pointer) const { return in_use() && ask_about(pointer); }

  // Opts in, and reserves the heap's addresses. Returns how many they are.
  size_t open_heap();
  void commit(Interval piece);
  // Unmaps the neighbours' copies of that piece too.
  void release(Interval piece) noexcept;

  // What a neighbour needs to map our latest piece, and what we do with a neighbour's. If attach()
  // throws, that heap is reached by message from then on.
  std::vector<int> latest_piece() const;
  bool wants_piece_of(int pe) const { return !out_of_reach_.contains(pe); }
  void attach(int pe, Interval piece, const std::vector<Descriptor>& memory);

  // `pe`'s bytes at a valid place of any segment, or null if the driver cannot reach them from
  // here.
  std::byte* view(Address address, int pe) const;

  // The same for the front of `size` bytes in a host heap, where the driver copies them fastest.
  HostWindows::View pinned_view(Address address, size_t size, int pe);
  // For pages that every PE's host heap loses or gains.
  void unpin_host_heaps(Interval pages);

  // Call it once a NIC may write GPU memory that needs flushing. It publishes gpu_ to flush().
  void start_flushing() { flushes_.store(true, std::memory_order_release); }

  // Shows kernels, running ones too, what this thread knows the NIC to have written.
  void flush() const {
    if (flushes_.load(std::memory_order_acquire)) [[unlikely]] {
      gpu_->flush_nic_writes();
    }
  }

 private:
  bool ask_about(const void* pointer) const;

  const Directory& directory_;
  std::span<const cpu_set_t> earlier_cpus_;
  SymmetricMemory& memory_;
  const Settings& settings_;
  Counters& counters_;

  std::atomic<bool> in_use_ = false;
  std::atomic<bool> flushes_ = false;
  std::unique_ptr<Gpu> gpu_;
  std::optional<HostWindows> windows_;

  size_t capacity_ = 0;
  std::unique_ptr<GpuRange> heap_;
  std::map<int, std::unique_ptr<GpuRange>> neighbours_;
  std::set<int> out_of_reach_;
  // By PE. Relaxed: the program orders an allocation before the transfers that use it.
  std::vector<std::atomic<std::byte*>> bases_;

  mutable std::mutex mutex_;
  Descriptor latest_piece_;  // under the mutex
};

}  // namespace transom
