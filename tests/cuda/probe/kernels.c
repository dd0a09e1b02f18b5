/* The probe's kernels, as text that the driver compiles. Each takes an address and a count, and
 * works in one thread. */
#include "probe.h"

/* `echo` sets from_gpu to 1 when it starts. Then, `count` times, it waits until from_cpu has caught
 * up with from_gpu, and adds 1 to from_gpu. It gives up 2 s after its start, so that a mistake
 * cannot hang the GPU. In a larger grid a thread of each other block only waits, and holds the rest
 * of its block at a barrier.
 *
 * `increment` adds 1 to each of `count` bytes. */
const char kernels_ptx[] =
    ".version 6.3\n"
    ".target sm_70\n"
    ".address_size 64\n"
    "\n"
    ".visible .entry echo(.param .u64 memory, .param .u64 count) {\n"
    "  .reg .u64 %words, %rounds, %turn, %heard, %time, %end;\n"
    "  .reg .u32 %index;\n"
    "  .reg .pred %yes, %leads;\n"
    "  mov.u32 %index, %tid.x;\n"
    "  setp.ne.u32 %yes, %index, 0;\n"
    "  @%yes bra done;\n"
    "  mov.u32 %index, %ctaid.x;\n"
    "  setp.eq.u32 %leads, %index, 0;\n"
    "  ld.param.u64 %words, [memory];\n"
    "  ld.param.u64 %rounds, [count];\n"
    "  mov.u64 %end, %globaltimer;\n"
    "  add.u64 %end, %end, 2000000000;\n"
    "  mov.u64 %turn, 0;\n"
    "answer:\n"
    "  add.u64 %turn, %turn, 1;\n"
    "  @%leads st.relaxed.sys.u64 [%words+8], %turn;\n"
    "  fence.acq_rel.sys;\n"
    "  setp.gt.u64 %yes, %turn, %rounds;\n"
    "  @%yes bra done;\n"
    "listen:\n"
    "  ld.relaxed.sys.u64 %heard, [%words];\n"
    "  setp.ge.u64 %yes, %heard, %turn;\n"
    "  @%yes bra answer;\n"
    "  mov.u64 %time, %globaltimer;\n"
    "  setp.lt.u64 %yes, %time, %end;\n"
    "  @%yes bra listen;\n"
    "done:\n"
    "  barrier.sync 0;\n"
    "  ret;\n"
    "}\n"
    "\n"
    ".visible .entry increment(.param .u64 memory, .param .u64 count) {\n"
    "  .reg .u64 %at, %end;\n"
    "  .reg .u32 %byte;\n"
    "  .reg .pred %yes;\n"
    "  ld.param.u64 %at, [memory];\n"
    "  ld.param.u64 %end, [count];\n"
    "  add.u64 %end, %at, %end;\n"
    "next:\n"
    "  setp.ge.u64 %yes, %at, %end;\n"
    "  @%yes bra done;\n"
    "  ld.global.u8 %byte, [%at];\n"
    "  add.u32 %byte, %byte, 1;\n"
    "  st.global.u8 [%at], %byte;\n"
    "  add.u64 %at, %at, 1;\n"
    "  bra next;\n"
    "done:\n"
    "  ret;\n"
    "}\n";

CUmodule load_kernels(void) {
  if (driver_has("cuda_double_objects")) lack("a cuLaunchKernel that can run the probe's kernels");
  CUmodule module = NULL;
  CUDA(cuModuleLoadData, &module, kernels_ptx);
  return module;
}

CUfunction find_kernel(CUmodule module, const char* name) {
  CUfunction kernel = NULL;
  CUDA(cuModuleGetFunction, &kernel, module, name);
  return kernel;
}

CUresult launch(CUfunction kernel, CUstream on, const void* memory, uint64_t count) {
  void* parameters[] = {&memory, &count};
  return DRIVER(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, on, parameters, NULL);
}

/* It takes every thread that the GPU can hold. */
CUresult launch_everywhere(CUfunction kernel, CUstream on, const void* memory, uint64_t count) {
  enum { threads = 512 };
  const int blocks = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                     (attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / threads);
  void* parameters[] = {&memory, &count};
  return DRIVER(cuLaunchKernel)(kernel, (unsigned)blocks, 1, 1, threads, 1, 1, 0, on, parameters,
                                NULL);
}

bool reaches(_Atomic uint64_t* word, uint64_t value) {
  const double end = now() + 2;
  while (*word < value && now() < end) {
  }
  return *word >= value;
}
