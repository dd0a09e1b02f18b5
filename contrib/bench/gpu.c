// Buffers on the GPU, and the driver's own copy to compare with. The few functions of the driver
// are declared here and loaded on first use, so that building needs no CUDA Toolkit.
#include <dlfcn.h>
#include <shmem.h>
#include <shmemx.h>
#include <stdint.h>

#include "bench.h"

#ifdef SHMEMX_MALLOC_CUDA
void* gpu_symmetric(size_t size) { return shmem_malloc_with_hints(size, SHMEMX_MALLOC_CUDA); }
#else
void* gpu_symmetric(size_t size) { die("this library has no heap for %zu bytes on a GPU", size); }
#endif

enum { NON_BLOCKING = 1 };

static struct {
  int (*allocate)(uintptr_t* block, size_t size);
  int (*release)(uintptr_t block);
  int (*allocate_pinned)(void** block, size_t size);
  int (*release_pinned)(void* block);
  int (*create_stream)(void** stream, unsigned flags);
  int (*copy)(uintptr_t to, uintptr_t from, size_t size, void* stream);
  int (*synchronize)(void* stream);
  void* stream;
} driver;

static void checked(int result, const char* action) {
  if (result != 0) die("the CUDA driver cannot %s: error %d", action, result);
}

static void find(void* function, const char* name) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  *(void**)function = library ? dlsym(library, name) : NULL;
  if (!*(void**)function) die("cannot load %s: %s", name, dlerror());
}

// An allocation from the GPU's heap comes first, and leaves a context current.
static void load(void) {
  if (driver.stream) return;
  find(&driver.allocate, "cuMemAlloc_v2");
  find(&driver.release, "cuMemFree_v2");
  find(&driver.allocate_pinned, "cuMemAllocHost_v2");
  find(&driver.release_pinned, "cuMemFreeHost");
  find(&driver.create_stream, "cuStreamCreate");
  find(&driver.copy, "cuMemcpyAsync");
  find(&driver.synchronize, "cuStreamSynchronize");
  checked(driver.create_stream(&driver.stream, NON_BLOCKING), "create a stream");
}

void* driver_allocate(size_t size, bool on_gpu) {
  load();
  uintptr_t address = 0;
  void* pinned = NULL;
  checked(on_gpu ? driver.allocate(&address, size) : driver.allocate_pinned(&pinned, size),
          "allocate");
  return on_gpu ? (void*)address : pinned;
}

void driver_free(void* block, bool on_gpu) {
  checked(on_gpu ? driver.release((uintptr_t)block) : driver.release_pinned(block), "free");
}

static void copy_in_windows(void* to, const void* from, size_t size, long count, long window) {
  for (long i = 1; i <= count; i++) {
    checked(driver.copy((uintptr_t)to, (uintptr_t)from, size, driver.stream), "copy");
    if (i % window == 0 || i == count) checked(driver.synchronize(driver.stream), "copy");
  }
}

void driver_copy(void* to, const void* from, size_t size) {
  load();
  copy_in_windows(to, from, size, 1, 1);
}

static void copy_singly(Trial* trial, long count) {
  if (trial->me == 0) copy_in_windows(trial->dest, trial->source, trial->size, count, 1);
}

static void copy_windows(Trial* trial, long count) {
  if (trial->me == 0) copy_in_windows(trial->dest, trial->source, trial->size, count, WINDOW);
}

static bool check_copy(const Trial* trial) {
  return trial->me != 0 || holds_pattern(trial->dest, trial->size, 0, 0);
}

const Benchmark* driver_floor(const Benchmark* benchmark) {
  static const Benchmark floors[] = {
      {"driver-latency", "a copy and a wait", LATENCY, copy_singly, check_copy, 0, NULL, OUTWARD},
      {"driver-bandwidth", "64 copies, then a wait", BANDWIDTH, copy_windows, check_copy, 0, NULL,
       OUTWARD}};
  return benchmark->kind == LATENCY ? &floors[0] : benchmark->kind == BANDWIDTH ? &floors[1] : NULL;
}
