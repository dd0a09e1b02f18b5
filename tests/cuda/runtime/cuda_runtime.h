// As much of the CUDA runtime as examples/jacobi.cu needs to run on the double. A C++ compiler
// builds its kernel, and the CPU runs that, as late as it may, on the memory behind its arguments.
#pragma once

#include <cuda.h>

#include <functional>
#include <vector>

#include "cuda/double/controls.h"

#define __global__
#define __host__
#define __device__

using cudaError_t = CUresult;
inline constexpr cudaError_t cudaSuccess = CUDA_SUCCESS;
inline constexpr unsigned cudaStreamNonBlocking = CU_STREAM_NON_BLOCKING;
enum cudaMemcpyKind { cudaMemcpyDefault };

struct dim3 {
  unsigned x = 1;
  dim3() = default;
  explicit dim3(unsigned count) : x(count) {}
};

inline dim3 blockIdx, threadIdx;
inline std::vector<std::function<void()>> waiting_kernels;

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  CUstream stream;
};

inline const char* cudaGetErrorString(cudaError_t error) {
  const char* text = nullptr;
  cuGetErrorString(error, &text);
  return text;
}

inline cudaError_t cudaStreamCreateWithFlags(CUstream* stream, unsigned flags) {
  return cuStreamCreate(stream, flags);
}

inline cudaError_t cudaStreamDestroy(CUstream stream) { return cuStreamDestroy(stream); }

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind,
                                   CUstream stream) {
  return cuMemcpyAsync(reinterpret_cast<uintptr_t>(to), reinterpret_cast<uintptr_t>(from), size,
                       stream);
}

// Every argument is a pointer to device memory.
template <class... Parameters, class... Elements>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* launch, void (*kernel)(Parameters...),
                               Elements*... arguments) {
  waiting_kernels.emplace_back([=, grid = launch->gridDim, block = launch->blockDim] {
    const auto run = [&](auto*... views) {
      for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) {
        for (threadIdx.x = 0; threadIdx.x < block.x; ++threadIdx.x) kernel(views...);
      }
    };
    run(static_cast<Elements*>(cuda_double_kernel_view(arguments, sizeof(Elements)))...);
  });
  return cudaSuccess;
}

inline cudaError_t cudaStreamSynchronize(CUstream stream) {
  const cudaError_t result = cuStreamSynchronize(stream);
  for (const auto& kernel : waiting_kernels) kernel();
  waiting_kernels.clear();
  return result;
}
