/* When the driver is loaded, and which GPU is taken. */
#include "gpu.h"

static void use_host_memory(void) {
  char* const block = shmem_malloc(MiB);
  shmem_putmem(block, pattern(1), MiB, next_pe());
  shmem_barrier_all();
  CHECK(memcmp(block, pattern(1), MiB) == 0);
  shmem_free(block);
}

static void host_only(const char* unused) {
  (void)unused;
  shmem_init();
  use_host_memory();
  CHECK(!driver_is_loaded());
  shmem_finalize();
}

/* Some PE cannot have a GPU. The allocation fails for all, and the job goes on. */
static void no_heap(const char* unused) {
  (void)unused;
  shmem_init();
  CHECK(shmem_malloc_with_hints(MiB, SHMEMX_MALLOC_CUDA) == NULL);
  use_host_memory();
  printf("the driver is %s\n", driver_is_loaded() ? "loaded" : "absent");
  shmem_finalize();
}

/* Device buffers, and no CUDA heap. The program starts the driver "before" or "after" Transom. */
static void buffers_only(const char* when) {
  if (strcmp(when, "before") == 0) use_gpu(0);
  shmem_init();
  CHECK(driver_is_loaded() == (strcmp(when, "after") != 0));
  use_host_memory();
  use_gpu(0);
  char* const local = cuda_malloc(MiB);
  char* const block = shmem_malloc(MiB);
  for (size_t size = 8; size <= MiB; size *= 50) {
    fill(local, size, 1);
    shmem_putmem(block, local, size, next_pe());
    shmem_barrier_all();
    fill(local, size, 2);
    shmem_getmem(local, block, size, next_pe());
    CHECK(holds(block, size, 1) && holds(local, size, 1));
    shmem_barrier_all();
  }
  cuda_free(local);
  finish();
}

/* Prints the GPU of the heap. With an argument, the program makes that one current first. */
static void choice(const char* ordinal) {
  shmem_init();
  if (*ordinal != '\0') use_gpu((int)number(ordinal));
  char* const block = gpu_heap(MiB);
  CUpointer_attribute question = CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
  int owner = -1;
  CUdevice current = -1;
  CUDA(cuPointerGetAttributes, 1, &question, (void*[]){&owner}, (uintptr_t)block);
  shmem_putmem(block, pattern(1), MiB, next_pe());
  shmem_barrier_all();
  CUDA(cuCtxGetDevice, &current);
  CHECK(current == owner && holds(block, MiB, 1));
  printf("PE %d has GPU %d\n", shmem_my_pe(), owner);
  finish();
}

/* Keeps the driver in use until the input ends. */
static void hold(const char* unused) {
  (void)unused;
  CUDA(cuInit, 0);
  while (getchar() != EOF) {
  }
}

const struct scenario setup_scenarios[] = {
    {"host_only", host_only}, {"no_heap", no_heap}, {"buffers_only", buffers_only},
    {"choice", choice},       {"hold", hold},       {NULL, NULL}};
