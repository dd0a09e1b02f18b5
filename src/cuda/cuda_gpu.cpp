// Implements Gpu with the CUDA driver.
#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "cuda/ipc_block.h"
#include "cuda/kernels.h"
#include "cuda/program_copies.h"
#include "cuda/range.h"
#include "cuda/stream.h"
#include "memory/host_ranges.h"

namespace transom {
namespace cuda {
namespace {

class HostPinning final : public Pinning {
 public:
  HostPinning(const OpenDevice& device, std::span<std::byte> pages)
      : device_(device), start_(pages.data()) {
    const Current current(device_);
    device.driver().check(
        device.driver().cuMemHostRegister(start_, pages.size(), CU_MEMHOSTREGISTER_PORTABLE),
        "pin ", Bytes{pages.size()}, " for the GPU");
  }

  ~HostPinning() override {
    if (const Current current{device_, std::nothrow}) device_.driver().cuMemHostUnregister(start_);
  }

 private:
  const OpenDevice& device_;
  void* start_;
};

class CudaGpu final : public Gpu {
 public:
  CudaGpu(std::span<const cpu_set_t> earlier_cpus, Counters& counters, const Warn& warn)
      : earlier_cpus_(earlier_cpus), counters_(counters), program_copies_(driver_, warn) {
    all_devices(driver_);
  }

  // Managed memory counts as GPU memory: a NIC cannot access it, and CPU access migrates its pages.
  bool holds(const void* pointer) override {
    std::array questions{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                         CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CU_POINTER_ATTRIBUTE_CONTEXT,
                         CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    unsigned type = 0;
    unsigned managed = 0;
    unsigned is_synchronous = 0;
    CUcontext context = nullptr;
    int ordinal = -1;
    std::array<void*, 5> answers{&type, &managed, &is_synchronous, &context, &ordinal};
    const CUresult result = driver_.cuPointerGetAttributes(questions.size(), questions.data(),
                                                           answers.data(), device_pointer(pointer));
    // After a kernel's fault, a reset or the driver's end, host memory must still work. A copy of
    // GPU memory then fails with the driver's reason.
    if (result != CUDA_SUCCESS) return cpu_would_fault(pointer);
    if (type != CU_MEMORYTYPE_DEVICE && managed == 0) return false;
    if (is_synchronous == 0) program_copies_.await_for_buffer(pointer, context, ordinal);
    return true;
  }

  void await_copies_to_ranges() override { program_copies_.await_for_ranges(device()); }

  void become_default() override {
    CUcontext current = nullptr;
    driver_.check(driver_.cuCtxGetCurrent(&current), "find the current CUDA context");
    if (current == nullptr) driver_.check(driver_.cuCtxSetCurrent(device().context()), "use a GPU");
  }

  size_t memory_size() override { return device().memory_size(); }

  std::unique_ptr<GpuRange> reserve(size_t capacity) override {
    return std::make_unique<Range>(device(), capacity);
  }

  // Users share the streams once there are more of them than the GPU has queues by default.
  std::unique_ptr<CopyStream> open_stream() override {
    constexpr size_t hardware_queues = 8;
    const OpenDevice& opened = device();
    const std::lock_guard lock(mutex_);
    while (streams_.size() < hardware_queues) {
      streams_.push_back(std::make_shared<StreamHandle>(opened));
    }
    const auto users = [](const auto& stream) { return stream.use_count(); };
    return std::make_unique<Stream>(*std::ranges::min_element(streams_, {}, users), counters_);
  }

  void drain_streams() override {
    const std::lock_guard lock(mutex_);
    for (const auto& stream : streams_) stream->drain();
  }

  std::unique_ptr<Pinning> try_to_pin(std::span<std::byte> host_pages) override {
    try {
      return std::make_unique<HostPinning>(device(), host_pages);
    } catch (const Error&) {
      return nullptr;
    }
  }

  std::unique_ptr<GpuKernels> load_kernels() override {
    return std::make_unique<Kernels>(device());
  }

  std::unique_ptr<IpcBuffer> allocate_for_ipc(size_t size) override {
    return std::make_unique<IpcBlock>(device(), size);
  }

  std::unique_ptr<IpcBuffer> open_by_ipc(const IpcBuffer::Handle& handle) override {
    return std::make_unique<IpcBlock>(device(), handle);
  }

  bool needs_flush(FlushScope scope) override {
    if (device().orders_nic_writes(scope)) return false;
    if (!device().flushes_nic_writes()) fail(name(), " neither orders nor flushes a NIC's writes");
    return true;
  }

  void flush_nic_writes(FlushScope scope) override {
    const Current current(device(), std::nothrow);
    if (!current) return;  // no kernel is left to see them
    driver_.check(
        driver_.cuFlushGPUDirectRDMAWrites(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                           scope == FlushScope::own_gpu
                                               ? CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER
                                               : CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES),
        "flush the NIC's writes to GPU memory");
  }

  Descriptor dma_buf(std::span<std::byte> pages) override {
    if (device().attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) == 0) return {};
    const Current current(device());
    int descriptor = -1;
    const CUresult result =
        driver_.cuMemGetHandleForAddressRange(&descriptor, device_pointer(pages.data()),
                                              pages.size(), CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
    return Descriptor(result == CUDA_SUCCESS ? descriptor : -1);
  }

  std::string name() override { return device().name(); }

  std::string describe_all() const override {
    int version = 0;
    driver_.cuDriverGetVersion(&version);
    std::string text = concat("driver for CUDA ", version / 1000, ".", version % 1000 / 10, "\n");
    for (const Device& device : all_devices(driver_)) text += device.describe() + "\n";
    return text;
  }

 private:
  // Opens the device on first use, because a program may choose its GPU after shmem_init.
  const OpenDevice& device() {
    const std::lock_guard lock(mutex_);
    return device_ ? *device_ : device_.emplace(choose_device(driver_, earlier_cpus_));
  }

  const Driver& driver_ = Driver::get();
  std::span<const cpu_set_t> earlier_cpus_;
  Counters& counters_;
  ProgramCopies program_copies_;
  std::mutex mutex_;
  std::optional<OpenDevice> device_;
  std::vector<std::shared_ptr<StreamHandle>> streams_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Gpu> open_gpu(std::span<const cpu_set_t> earlier_cpus, Counters& counters,
                              const Warn& warn) {
  return std::make_unique<cuda::CudaGpu>(earlier_cpus, counters, warn);
}

}  // namespace transom
