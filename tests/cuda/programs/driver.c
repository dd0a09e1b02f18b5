/* The scenarios' own use of the driver. */
#include <dlfcn.h>
#include <sys/mman.h>

#include "cuda/double/controls.h"
#include "gpu.h"

static void* driver;
static CUstream stream;

bool load_driver(void) {
  if (driver == NULL) driver = dlopen("libcuda.so.1", RTLD_NOW);
  return driver != NULL;
}

bool driver_is_loaded(void) { return dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) != NULL; }

void* driver_symbol(const char* name) {
  CHECK(load_driver());
  return dlsym(driver, name);
}

void use_gpu(int ordinal) {
  CUdevice device = 0;
  CUcontext context = NULL;
  CUDA(cuInit, 0);
  CUDA(cuDeviceGet, &device, ordinal);
  CUDA(cuDevicePrimaryCtxRetain, &context, device);
  CUDA(cuCtxSetCurrent, context);
}

char* cuda_malloc(size_t size) {
  CUdeviceptr block = 0;
  CUDA(cuMemAlloc, &block, size);
  return (char*)(uintptr_t)block;
}

void cuda_free(void* block) { CUDA(cuMemFree, (uintptr_t)block); }

bool is_on_gpu(const void* address) {
  CUpointer_attribute question = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  CUDA(cuPointerGetAttributes, 1, &question, &answer, (uintptr_t)address);
  return type == CU_MEMORYTYPE_DEVICE;
}

void copy(void* to, const void* from, size_t size) {
  if (size == 0) return;
  if (!is_on_gpu(to) && !is_on_gpu(from)) {
    memcpy(to, from, size);
    return;
  }
  if (stream == NULL) CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  CUDA(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, size, stream);
  CUDA(cuStreamSynchronize, stream);
}

char* mapped_buffer(void) {
  char* buffer = mmap(NULL, MiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(buffer != MAP_FAILED);
  return buffer;
}

char* gpu_heap(size_t size) {
  char* block = shmem_malloc_with_hints(size, SHMEMX_MALLOC_CUDA);
  CHECK(block != NULL && is_on_gpu(block));
  return block;
}

void finish(void) {
  if (stream != NULL) CUDA(cuStreamDestroy, stream);
  stream = NULL;
  shmem_finalize();
  if (LOADED(cuda_double_objects) != NULL) CHECK(LOADED(cuda_double_objects)() == 0);
}
