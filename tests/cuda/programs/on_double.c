/* What only the double can show, and that the double is as strict as it says. */
#include <signal.h>

#include "cuda/double/controls.h"
#include "gpu.h"

/* The argument is OPERATION,SIZE,PE,FUNCTION: PE 0 works on PE 1, while the function fails on the
 * PE that is named. The job must end with the driver's reason. */
static void failed_copy(const char* argument) {
  static char operation[8], function[32];
  size_t size = 0;
  int failing = 0;
  CHECK(sscanf(argument, "%7[^,],%zu,%d,%31s", operation, &size, &failing, function) == 4);
  shmem_init();
  char* const block = gpu_heap(2 * size);
  if (shmem_my_pe() == failing) LOADED(cuda_double_fail)(function);
  shmem_barrier_all();
  if (shmem_my_pe() == 0) {
    if (strcmp(operation, "put") == 0) {
      shmem_putmem_nbi(block, block + size, size, 1);
    } else {
      shmem_getmem_nbi(block + size, block, size, 1);
    }
    shmem_quiet();
    CHECK(!"the failure went unseen");
  }
  shmem_barrier_all();
}

/* A real driver copies pageable memory at a fraction of the speed. */
static void pinned_copies(const char* unused) {
  (void)unused;
  shmem_init();
  char* const gpu = gpu_heap(most_bytes);
  char* const host = shmem_malloc(most_bytes);
  shmem_putmem(gpu, host, most_bytes, next_pe());
  shmem_barrier_all();
  shmem_putmem(host, gpu, most_bytes, next_pe());
  shmem_barrier_all();
  shmem_getmem(gpu, host, most_bytes, next_pe());
  shmem_barrier_all();
  shmem_getmem(host, gpu, most_bytes, next_pe());
  shmem_barrier_all();
  const uint64_t pageable = LOADED(cuda_double_pageable_bytes)();
  EXPECT(pageable < 64 * KiB, "%lu bytes", (unsigned long)pageable);
  CHECK(counter("gpu_bytes") >= 4 * (uint64_t)most_bytes);
  finish();
}

static void strictness(const char* rule) {
  CUstream stream = NULL;
  char text[8] = "early";
  use_gpu(0);
  char* const block = cuda_malloc(sizeof text);
  CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  CUDA(cuMemcpyAsync, (uintptr_t)block, (uintptr_t)text, sizeof text, stream);
  strcpy(text, "late");
  if (strcmp(rule, "touch") == 0) {
    signal(SIGSEGV, SIG_DFL); /* and not a sanitizer's handler */
    CHECK(*(volatile char*)block == 0);
  }
  if (strcmp(rule, "free") == 0) cuda_free(block);
  if (strcmp(rule, "context") == 0) CUDA(cuCtxSetCurrent, NULL);
  CUDA(cuStreamSynchronize, stream);
  CHECK(equals(block, "late", 5));
}

const struct scenario double_scenarios[] = {{"failed_copy", failed_copy},
                                            {"pinned_copies", pinned_copies},
                                            {"strictness", strictness},
                                            {NULL, NULL}};
