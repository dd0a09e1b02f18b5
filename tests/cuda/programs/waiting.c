/* Transom beside a kernel that fills the GPU, and waits until the PEs have done their work. */
#include <stdatomic.h>
#include <unistd.h>

#include "cuda/double/controls.h"
#include "gpu.h"

struct words {
  _Atomic uint64_t may_end, has_started, gave_up;
};

/* One thread of each block waits, for at most 30 s, and holds the others at a barrier. */
static const char waiting_ptx[] =
    ".version 6.3\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".visible .entry wait_for_cpu(.param .u64 memory) {\n"
    "  .reg .u64 %words, %heard, %time, %end;\n"
    "  .reg .u32 %thread;\n"
    "  .reg .pred %yes;\n"
    "  mov.u32 %thread, %tid.x;\n"
    "  setp.ne.u32 %yes, %thread, 0;\n"
    "  @%yes bra done;\n"
    "  ld.param.u64 %words, [memory];\n"
    "  mov.u64 %end, %globaltimer;\n"
    "  add.u64 %end, %end, 30000000000;\n"
    "  st.relaxed.sys.u64 [%words+8], %end;\n"
    "  fence.acq_rel.sys;\n"
    "listen:\n"
    "  ld.relaxed.sys.u64 %heard, [%words];\n"
    "  setp.ne.u64 %yes, %heard, 0;\n"
    "  @%yes bra done;\n"
    "  mov.u64 %time, %globaltimer;\n"
    "  setp.lt.u64 %yes, %time, %end;\n"
    "  @%yes bra listen;\n"
    "  st.relaxed.sys.u64 [%words+16], %end;\n"
    "done:\n"
    "  barrier.sync 0;\n"
    "  ret;\n"
    "}\n";

static struct words* words;
static CUstream kernel_stream;

static bool is_on_double(void) { return LOADED(cuda_double_occupy) != NULL; }

static void start_kernel(void) {
  enum { threads = 512 };
  if (is_on_double()) {
    LOADED(cuda_double_occupy)(1);
    return;
  }
  CUmodule module = NULL;
  CUfunction kernel = NULL;
  CUdevice device = 0;
  int processors = 0;
  int threads_of_each = 0;
  CUDA(cuCtxGetDevice, &device);
  CUDA(cuDeviceGetAttribute, &processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  CUDA(cuDeviceGetAttribute, &threads_of_each, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
       device);
  CUDA(cuModuleLoadData, &module, waiting_ptx);
  CUDA(cuModuleGetFunction, &kernel, module, "wait_for_cpu");
  CUDA(cuMemAllocHost, (void**)&words, sizeof *words);
  words->may_end = words->has_started = words->gave_up = 0;
  CUDA(cuStreamCreate, &kernel_stream, CU_STREAM_NON_BLOCKING);
  const unsigned blocks = (unsigned)(processors * (threads_of_each / threads));
  CUDA(cuLaunchKernel, kernel, blocks, 1, 1, threads, 1, 1, 0, kernel_stream, (void*[]){&words},
       NULL);
  while (words->has_started == 0) usleep(100);
}

static void end_kernel(void) {
  shmem_barrier_all();
  if (is_on_double()) {
    LOADED(cuda_double_occupy)(0);
    return;
  }
  words->may_end = 1;
  CUDA(cuStreamSynchronize, kernel_stream);
  EXPECT(words->gave_up == 0, "a call waited for the kernel");
}

static void there_and_back(char* remote, char* local, unsigned seed) {
  fill(local, MiB, seed);
  shmem_putmem(remote, local, MiB, next_pe());
  shmem_barrier_all();
  fill(local, MiB, 0);
  shmem_getmem(local, remote, MiB, next_pe());
  CHECK(holds(remote, MiB, seed) && holds(local, MiB, seed));
  shmem_barrier_all();
}

static void reduce(long* array) {
  enum { count = 1000 };
  static long values[count];
  shmemx_req_h request;
  for (long i = 0; i < count; ++i) values[i] = i;
  copy(array, values, sizeof values);
  shmem_long_sum_reduce(SHMEM_TEAM_WORLD, array, array, count);
  shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, array, array, count, &request);
  shmemx_req_wait(&request);
  for (long i = 0; i < count; ++i) values[i] *= (long)shmem_n_pes() * shmem_n_pes();
  CHECK(equals(array, values, sizeof values));
}

/* With "buffers" there is no CUDA heap, so the first put opens the GPU. */
static void beside_kernel(const char* memory) {
  enum { large = 40 * MiB }; /* the heap gives so much back */
  shmem_init();
  use_gpu(0);
  char* const local = cuda_malloc(MiB);
  char* host = shmem_malloc(large);
  char* const gpu = strcmp(memory, "buffers") == 0 ? NULL : gpu_heap(MiB);
  start_kernel();
  there_and_back(host + large / 2, local, 1);
  if (gpu != NULL) {
    there_and_back(gpu, local, 2);
    reduce((long*)gpu);
  }
  shmem_free(host);
  host = shmem_malloc(large);
  there_and_back(host + large / 2, local, 3);
  end_kernel();
  shmem_finalize();
}

const struct scenario waiting_scenarios[] = {{"beside_kernel", beside_kernel}, {NULL, NULL}};
