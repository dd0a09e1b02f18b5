// What the runtime needs of a GPU. Its addresses are pointers that the CPU must not follow.
// Failures throw.
#pragma once

#include <sched.h>

#include <memory>
#include <span>
#include <string>

#include "base/blocks.h"
#include "base/counters.h"
#include "base/interval.h"
#include "base/owned.h"

namespace transom {

// Copies in order, beside the program's streams and never behind them. One thread at a time.
class CopyStream : Immovable {
 public:
  virtual ~CopyStream() = default;

  // At least one side is GPU memory. Both are in use until wait().
  virtual void copy(void* to, const void* from, size_t size) = 0;
  virtual void copy_blocks(void* to, const void* from, const Blocks& blocks) = 0;

  virtual void wait() = 0;
};

// Reserved addresses, with pieces of memory here and there. Offsets are multiples of 2 MiB.
class GpuRange : Immovable {
 public:
  virtual ~GpuRange() = default;

  virtual std::byte* base() const = 0;

  // Adds a piece. Returns what another process attaches it by, if any can.
  virtual Descriptor commit(Interval piece) = 0;
  virtual void attach(Interval piece, const Descriptor& memory) = 0;

  // Gives back the piece that starts there, if one does.
  virtual void release(size_t offset) noexcept = 0;
};

// Host memory stays fit for the GPU's copy engines while this lives.
class Pinning : Immovable {
 public:
  virtual ~Pinning() = default;
};

// Any thread may use it, and whatever it makes ends first. All but holds() settle, on first use,
// which of the host's GPUs it is: that of the caller's current context, or else the nearest.
class Gpu : Immovable {
 public:
  virtual ~Gpu() = default;

  // Whether `pointer` is memory of any GPU. The driver is asked each time, since an address that
  // was freed may be anything by now.
  virtual bool holds(const void* pointer) const = 0;

  // So that the thread's kernels run on this GPU, unless it has chosen a context for itself.
  virtual void become_default() = 0;

  virtual size_t memory_size() = 0;
  virtual std::unique_ptr<GpuRange> reserve(size_t capacity) = 0;
  virtual std::unique_ptr<CopyStream> open_stream() = 0;
  virtual std::unique_ptr<Pinning> pin(std::span<std::byte> host_pages) = 0;

  // For GPUDirect RDMA. Throws if kernels could not be shown what a NIC writes.
  virtual bool needs_flush() = 0;
  virtual void flush_nic_writes() = 0;
  // Empty where there is none to be had.
  virtual Descriptor dma_buf(std::span<std::byte> pages) = 0;

  virtual std::string name() = 0;

  // The driver and each of the host's GPUs, in lines for people.
  virtual std::string describe_all() const = 0;
};

// Loads the driver, or throws with the reason why there is no GPU. `earlier_cpus`, which must
// last, are those of each PE before ours on the host, so that the PEs can spread over the GPUs.
std::unique_ptr<Gpu> open_gpu(std::span<const cpu_set_t> earlier_cpus, Counters& counters);

}  // namespace transom
