// GPUDirect RDMA: the NIC reads and writes GPU memory itself.
#pragma once

#include "cuda/gpu.h"
#include "transport/rdma.h"

namespace transom {

struct GpuDirect {
  std::shared_ptr<const Region> region;
  const char* means;  // "dma-buf" or "peer memory"
  bool needs_flush;
};

// No attribute says whether a NIC, a kernel and a driver work together, so it tries each way.
// Throws with why each failed.
GpuDirect register_gpu_direct(Fabric& fabric, Gpu& gpu, std::span<std::byte> range, Access access);

}  // namespace transom
