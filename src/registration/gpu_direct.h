// GPUDirect RDMA: the NIC reads and writes GPU memory itself.
#pragma once

#include "cuda/gpu.h"
#include "transport/transport.h"

namespace transom {

struct GpuDirect {
  std::shared_ptr<const MemoryRegion> region;
  const char* means;  // "dma-buf" or "peer memory"
  bool needs_flush;
};

// Tries dma-buf and peer memory, since no attribute says whether NIC, kernel and driver work
// together. Throws with the reason why each failed.
GpuDirect register_gpu_direct(Transport& transport, Gpu& gpu, std::span<std::byte> range,
                              Access access, FlushScope scope = FlushScope::own_gpu);

}  // namespace transom
