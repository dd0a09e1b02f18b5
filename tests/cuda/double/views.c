/* Device memory as a kernel and a NIC see it, and the flush between the two. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

/* What a dma-buf's memfd holds. */
struct window {
  CUdeviceptr address;
  size_t size;
};

static const uint64_t* polled;
static uint64_t seen, flushes;
static int polling_gpu, polled_gpu;

static char* kernel_view(const char* function, const void* address, size_t size) {
  char* bytes = device_bytes(number_of(address), size, 1U << current_context(function)->device);
  if (bytes == NULL) breach(function, "a kernel would fault there");
  return bytes;
}

static char* nic_view(CUdeviceptr address, size_t size) {
  const struct range* range = device_range(address);
  return range != NULL && range->rdma ? device_bytes(address, size, 0) : NULL;
}

void* cuda_double_kernel_view(const void* address, size_t size) {
  LOCK();
  return kernel_view(__func__, address, size);
}

void* cuda_double_peer_memory(const void* address, size_t size) {
  LOCK();
  return nic_view(number_of(address), size);
}

void* cuda_double_dma_buf(int descriptor, uint64_t offset, size_t size) {
  LOCK();
  struct window window;
  REQUIRE(pread(descriptor, &window, sizeof window, 0) == sizeof window, "that is no dma-buf");
  REQUIRE(offset + size <= window.size, "the range leaves the dma-buf");
  return nic_view(window.address + offset, size);
}

CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr dptr, size_t size,
                                       CUmemRangeHandleType handleType, unsigned long long flags) {
  ENTER();
  current_context(__func__);
  REQUIRE(handleType == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && flags == 0, "a bad type or flags");
  REQUIRE(size > 0 && dptr % page == 0 && size % page == 0, "it takes whole pages");
  if (lacks("rdma") || lacks("dma-buf")) return CUDA_ERROR_NOT_SUPPORTED;
  if (nic_view(dptr, size) == NULL) return CUDA_ERROR_INVALID_VALUE;
  const struct window window = {dptr, size};
  *(int*)handle = memfd_create("cuda-double-dma-buf", MFD_CLOEXEC);
  REQUIRE(write(*(int*)handle, &window, sizeof window) == sizeof window, "no memfd can be had");
  return CUDA_SUCCESS;
}

CUresult cuFlushGPUDirectRDMAWrites(CUflushGPUDirectRDMAWritesTarget target,
                                    CUflushGPUDirectRDMAWritesScope scope) {
  ENTER_CONTEXT();
  REQUIRE(!lacks("flush"), "the GPU does not offer it");
  REQUIRE(target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX &&
              (scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER ||
               scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES),
          "a bad target or scope");
  ++flushes;
  if (polled != NULL && polled_gpu == current_context(__func__)->device &&
      (polling_gpu == polled_gpu || scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES)) {
    seen = *polled;
  }
  return CUDA_SUCCESS;
}

void cuda_double_start_polling(const void* word) {
  LOCK();
  polled = (const uint64_t*)kernel_view(__func__, word, sizeof seen);
  polling_gpu = current_context(__func__)->device;
  polled_gpu = device_range(number_of(word))->device;
  seen = *polled;
}

uint64_t cuda_double_flushes(void) {
  LOCK();
  return flushes;
}

uint64_t cuda_double_stop_polling(void) {
  LOCK();
  polled = NULL;
  return seen;
}
