// The runtime's interface to a GPU. The CPU must not dereference GPU addresses. Failures throw.
#pragma once

#include <sched.h>

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "base/blocks.h"
#include "base/counters.h"
#include "base/interval.h"
#include "base/owned.h"
#include "cuda/fold.h"

namespace transom {

// Executes copies in order, without waiting for the program's streams. Thread-safe.
class CopyStream : Immovable {
 public:
  virtual ~CopyStream() = default;

  // At least one buffer is GPU memory. Both buffers are in use until wait() returns.
  virtual void copy(void* to, const void* from, size_t size) = 0;
  virtual void copy_blocks(void* to, const void* from, const Blocks& blocks) = 0;

  virtual void wait() = 0;

  // Both in one, with fewer calls to the driver.
  virtual void copy_and_wait(void* to, const void* from, size_t size) = 0;
};

// A reserved GPU address range, backed in pieces. Offsets are multiples of 2 MiB.
class GpuRange : Immovable {
 public:
  virtual ~GpuRange() = default;

  virtual std::byte* base() const = 0;

  // Backs `piece`. Returns a descriptor for another process's attach(), if the GPU exports one.
  virtual Descriptor commit(Interval piece) = 0;
  virtual void attach(Interval piece, const Descriptor& memory) = 0;

  // Releases the piece that starts at `offset`, if there is one.
  virtual void release(size_t offset) noexcept = 0;
};

// Keeps host memory pinned for the GPU's copy engines.
class Pinning : Immovable {
 public:
  virtual ~Pinning() = default;
};

// GPU memory that is shared by CUDA's older IPC calls. Those reach GPUs that CUDA_VISIBLE_DEVICES
// hides, but they take no GpuRange, and put each block at an address of their own choice.
class IpcBuffer : Immovable {
 public:
  using Handle = std::array<std::byte, 64>;

  virtual ~IpcBuffer() = default;

  virtual std::byte* data() const = 0;
  virtual Handle handle() const = 0;

  // Its owner must not free it while another process has it open. This leaves it to the process's
  // end.
  virtual void never_free() = 0;
};

// The arithmetic of reductions and scans. Thread-safe.
class GpuKernels : Immovable {
 public:
  virtual ~GpuKernels() = default;

  virtual bool has(Operation operation) const = 0;

  // Blocks. The arrays are GPU memory, aligned for the element, and there is at least one step.
  // Returns false, and never touches them, if the program's kernels leave no room on the GPU. Those
  // may be waiting for this PE.
  virtual bool try_to_run(Operation operation, const Fold& fold) = 0;
};

// Whose kernels are to see what a NIC has written to a GPU.
enum class FlushScope : uint8_t { own_gpu, all_gpus };

// Thread-safe, and must outlive the objects that it creates. The first call that needs a device
// chooses the GPU: that of the caller's current context, or else one that few PEs use.
class Gpu : Immovable {
 public:
  virtual ~Gpu() = default;

  // Whether `pointer` is memory of any GPU. The answer is not cached, because a freed address may
  // be reused for another kind of memory. If it is, this waits for what cudaMemcpy and cudaMemset
  // have yet to write there.
  virtual bool holds(const void* pointer) = 0;
  // The same wait for every GpuRange. Call this once before the first has memory.
  virtual void await_copies_to_ranges() = 0;

  // Makes this GPU current for the thread's kernels, unless the thread already has a context.
  virtual void become_default() = 0;

  virtual size_t memory_size() = 0;
  virtual std::unique_ptr<GpuRange> reserve(size_t capacity) = 0;
  // Only the first call has the driver make anything.
  virtual std::unique_ptr<CopyStream> open_stream() = 0;
  // For an exit handler: completes the copies of every stream before the driver ends.
  virtual void drain_streams() = 0;
  // Returns null if it cannot. Copies of those pages are then slower.
  virtual std::unique_ptr<Pinning> try_to_pin(std::span<std::byte> host_pages) = 0;
  virtual std::unique_ptr<GpuKernels> load_kernels() = 0;
  virtual std::unique_ptr<IpcBuffer> allocate_for_ipc(size_t size) = 0;
  virtual std::unique_ptr<IpcBuffer> open_by_ipc(const IpcBuffer::Handle& handle) = 0;

  // For GPUDirect RDMA. Throws if a NIC's writes cannot be made visible to kernels.
  virtual bool needs_flush(FlushScope scope) = 0;
  virtual void flush_nic_writes(FlushScope scope) = 0;
  // Returns an empty descriptor if the GPU cannot export a dma-buf.
  virtual Descriptor dma_buf(std::span<std::byte> pages) = 0;

  virtual std::string name() = 0;

  // Describes the driver and each of the host's GPUs.
  virtual std::string describe_all() const = 0;
};

// Neither of these loads or starts the driver, since the program may yet fork or choose its GPUs.
bool is_driver_installed();
// Whether anything in this process has started it. Until then there is no GPU memory.
bool is_driver_running();

// Prints a text that the user needs to see once.
using Warn = std::function<void(const std::string&)>;

// Loads the driver, or throws with the reason why there is no GPU. `earlier_cpus`, which must
// outlive the Gpu, holds the CPUs of the host's lower PEs, so that PEs spread over the GPUs.
std::unique_ptr<Gpu> open_gpu(std::span<const cpu_set_t> earlier_cpus, Counters& counters,
                              const Warn& warn);

}  // namespace transom
