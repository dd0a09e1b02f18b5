#include "registration/gpu_direct.h"

#include "memory/memory_file.h"

namespace transom {

GpuDirect register_gpu_direct(Transport& transport, Gpu& gpu, std::span<std::byte> range,
                              Access access, FlushScope scope) {
  const bool needs_flush = gpu.needs_flush(scope);
  const size_t lead = reinterpret_cast<uintptr_t>(range.data()) % page_size();
  std::string dma_buf_problem = "the CUDA driver exports none";
  try {
    const std::span pages(range.data() - lead, round_up(lead + range.size(), page_size()));
    if (const Descriptor dma_buf = gpu.dma_buf(pages)) {
      return {transport.register_memory(range, access, Paging::pinned, &dma_buf), "dma-buf",
              needs_flush};
    }
  } catch (const Error& error) {
    dma_buf_problem = error.what();
  }
  try {
    const Descriptor none;
    return {transport.register_memory(range, access, Paging::pinned, &none), "peer memory",
            needs_flush};
  } catch (const Error& error) {
    fail("the NIC reaches GPU memory neither by dma-buf (", dma_buf_problem,
         ") nor as peer memory (", error.what(),
         "); use NVIDIA's open kernel modules, or load nvidia-peermem");
  }
}

}  // namespace transom
