/* Loads the driver, opens GPU 0, and has the plain allocations and copies of the checks. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "probe.h"

CUdevice device;
CUcontext context;
CUstream stream;

static void* find(const char* name) {
  static void* library;
  if (library == NULL) library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == NULL) fail("%s; run this where NVIDIA's driver is installed", dlerror());
  return dlsym(library, name);
}

bool driver_has(const char* name) { return find(name) != NULL; }

void* driver_symbol(const char* name) {
  void* symbol = find(name);
  if (symbol == NULL) lack(name);
  entering(name);
  return symbol;
}

const char* explain(CUresult result) {
  static _Thread_local char text[160];
  if (result == CUDA_SUCCESS) return "success";
  const char* words = NULL;
  __typeof__(&cuGetErrorString) get_words = find("cuGetErrorString");
  if (get_words != NULL) get_words(result, &words);
  snprintf(text, sizeof text, "error %d (%s)", (int)result, words != NULL ? words : "no text");
  return text;
}

void must(CUresult result, const char* call) {
  if (result != CUDA_SUCCESS) fail("%s gave %s", call, explain(result));
}

void open_gpu(void) {
  CUDA(cuInit, 0);
  CUDA(cuDeviceGet, &device, 0);
  CUDA(cuDevicePrimaryCtxRetain, &context, device);
  CUDA(cuCtxSetCurrent, context);
  stream = new_stream();
}

/* Headers before CUDA 12.1 lack the flag and the call. */
void set_sync_memops(void) {
  enum { sync_memops = 0x80 };
  unsigned flags = 0;
  CUDA(cuCtxGetFlags, &flags);
  CUresult (*set_flags)(unsigned) = driver_symbol("cuCtxSetFlags");
  must(set_flags(flags | sync_memops), "cuCtxSetFlags");
}

CUresult ask_about_host_pointer(void) {
  CUpointer_attribute question = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
  unsigned type = 0;
  void* answer = &type;
  return DRIVER(cuPointerGetAttributes)(1, &question, &answer, number_of(&type));
}

int attribute(CUdevice_attribute which) {
  int value = 0;
  return DRIVER(cuDeviceGetAttribute)(&value, which, device) == CUDA_SUCCESS ? value : 0;
}

CUstream new_stream(void) {
  CUstream made = NULL;
  CUDA(cuStreamCreate, &made, CU_STREAM_NON_BLOCKING);
  return made;
}

/* Parts are short, and leave all memory to the end of their process. */
char* gpu_block(size_t size) {
  CUdeviceptr block = 0;
  CUDA(cuMemAlloc, &block, size);
  return pointer_to(block);
}

char* pinned_block(size_t size) {
  void* block = NULL;
  CUDA(cuMemAllocHost, &block, size);
  return memset(block, 0, size);
}

char* pageable_block(size_t size) {
  void* block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) fail("the host has no %zu bytes left", size);
  return memset(block, 0, size);
}

CUresult try_copy(void* to, const void* from, size_t size) {
  const CUresult result = DRIVER(cuMemcpyAsync)(number_of(to), number_of(from), size, stream);
  return result != CUDA_SUCCESS ? result : DRIVER(cuStreamSynchronize)(stream);
}

CUresult try_copy_rows(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                       size_t height) {
  const CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .srcDevice = number_of(from),
                              .srcPitch = from_pitch,
                              .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                              .dstDevice = number_of(to),
                              .dstPitch = to_pitch,
                              .WidthInBytes = width,
                              .Height = height};
  return DRIVER(cuMemcpy2DAsync)(&rows, stream);
}

void copy(void* to, const void* from, size_t size) {
  CUDA(cuMemcpyAsync, number_of(to), number_of(from), size, stream);
  CUDA(cuStreamSynchronize, stream);
}

/* No byte is zero, and adding 1 to each byte gives the pattern of the next seed. */
static char* pattern(size_t size, int seed) {
  char* bytes = pageable_block(size);
  for (size_t i = 0; i < size; ++i) bytes[i] = (char)(1 + i % 101 + (size_t)seed);
  return bytes;
}

void fill(void* block, size_t size, int seed) { copy(block, pattern(size, seed), size); }

bool holds(const void* block, size_t size, int seed) {
  char* found = pageable_block(size);
  copy(found, block, size);
  return memcmp(found, pattern(size, seed), size) == 0;
}
