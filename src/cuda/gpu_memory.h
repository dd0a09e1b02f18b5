// This PE's GPU heap, and the mappings of its neighbours' GPU heaps. Queries are thread-safe; only
// one thread at a time may change the heap.
#pragma once

#include <set>

#include "base/settings.h"
#include "bootstrap/host_map.h"
#include "cuda/host_windows.h"
#include "memory/segment.h"

namespace transom {

class GpuMemory : Immovable {
 public:
  GpuMemory(const HostMap& host_map, std::span<const cpu_set_t> earlier_cpus,
            SymmetricMemory& memory, const Settings& settings, Counters& counters, Warn warn);

  // Loads the driver, if that has not been done. Throws with the reason why there is no GPU.
  void opt_in() const;

  // Acquire: pairs with opt_in(), and publishes gpu().
  bool in_use() const { return in_use_.load(std::memory_order_acquire); }
  Gpu& gpu() const { return *gpu_; }

  // Whether it is in use, or the program could start the driver by itself.
  bool may_be_used() const { return may_be_used_.load(std::memory_order_relaxed); }

  // Whether `pointer` is GPU memory. If it is, in_use() is true.
  bool holds(const void* pointer) const { return may_be_used() && ask_about(pointer); }

  // Waits for what cudaMemcpy and cudaMemset have yet to write to the heap, if there is one.
  void await_copies_to_heap() const {
    if (has_heap_) gpu_->await_copies_to_ranges();
  }

  // Calls opt_in() and reserves the heap's address range. Returns the size of that range.
  size_t open_heap();
  void commit(Interval piece);
  // Unmaps the neighbours' copies of that piece too.
  void release(Interval piece) noexcept;

  // latest_piece() lets a neighbour map our newest piece; attach() maps a neighbour's piece. If
  // attach() throws, that neighbour's heap takes another route from then on.
  std::vector<int> latest_piece() const;
  bool wants_piece_of(int pe) const { return !out_of_reach_.contains(pe); }
  void attach(int pe, Interval piece, const std::vector<Descriptor>& memory);

  // The pointer to a valid `address` on `pe`, in any segment; null if the driver cannot reach it.
  std::byte* view(Address address, int pe) const;

  // Blocks. At least one buffer is GPU memory, and in_use() is true.
  void copy(void* to, const void* from, size_t size) const;

  HostWindows& host_windows() { return windows_; }

  // Whether a neighbour's kernels may read what a NIC writes here, or the other way round. It is
  // the same on all PEs that share memory, and is set once, in shmem_init.
  bool flushes_for_neighbours() const { return flushes_for_neighbours_; }
  void flush_for_neighbours() { flushes_for_neighbours_ = true; }
  FlushScope flush_scope() const {
    return flushes_for_neighbours_ ? FlushScope::all_gpus : FlushScope::own_gpu;
  }

  // Call this once a NIC may write GPU memory that needs flushing. Publishes gpu_ to flush().
  void start_flushing() { flushes_.store(true, std::memory_order_release); }

  bool flushes() const { return flushes_.load(std::memory_order_acquire); }

  // Makes the NIC's writes that this thread has observed visible to kernels, running ones too.
  void flush() const {
    if (flushes()) [[unlikely]] {
      gpu_->flush_nic_writes(flush_scope());
    }
  }

 private:
  bool ask_about(const void* pointer) const;

  const HostMap& host_map_;
  std::span<const cpu_set_t> earlier_cpus_;
  SymmetricMemory& memory_;
  const Settings& settings_;
  Counters& counters_;
  Warn warn_;

  // The first look at a device pointer may set the mutable ones.
  mutable std::atomic<bool> driver_is_useless_ = false;
  mutable std::atomic<bool> may_be_used_;
  mutable std::atomic<bool> in_use_ = false;
  mutable std::unique_ptr<Gpu> gpu_;
  HostWindows windows_;
  std::atomic<bool> flushes_ = false;
  bool flushes_for_neighbours_ = false;

  std::atomic<bool> has_heap_ = false;
  size_t capacity_ = 0;
  std::unique_ptr<GpuRange> heap_;
  std::map<int, std::unique_ptr<GpuRange>> neighbours_;
  std::set<int> out_of_reach_;
  // By PE. Relaxed: the program orders an allocation before the transfers that use it.
  std::vector<std::atomic<std::byte*>> bases_;

  mutable std::mutex opening_;
  mutable std::mutex mutex_;
  Descriptor latest_piece_;  // under the mutex
};

}  // namespace transom
