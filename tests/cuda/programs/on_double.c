/* What only the double can show, and that the double is as strict as it says. */
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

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

static void move(shmem_ctx_t ctx, unsigned way, char* remote, char* local, size_t size) {
  void (*const operations[])(shmem_ctx_t, void*, const void*, size_t, int) = {
      shmem_ctx_putmem, shmem_ctx_putmem_nbi, shmem_ctx_getmem, shmem_ctx_getmem_nbi};
  operations[way](ctx, way < 2 ? remote : local, way < 2 ? local : remote, size, 1);
  shmem_ctx_quiet(ctx);
}

/* While the named PE's copies fail, a context reports that. Afterwards it works again. */
static void returned_failure(const char* failing) {
  enum { size = 2 * MiB + 8 };
  shmem_init();
  char* const remote = gpu_heap(size);
  char* const local = gpu_heap(size);
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  CHECK(shmem_ctx_create(SHMEMX_CTX_RETURN_ERRORS, &ctx) == 0);
  for (unsigned turn = 0; turn < 8; ++turn) {
    int pe = -1;
    if (shmem_my_pe() == number(failing)) {
      LOADED(cuda_double_fail)(turn < 4 ? "cuMemcpyAsync" : "cuStreamSynchronize");
    }
    shmem_barrier_all();
    if (shmem_my_pe() == 0) {
      move(ctx, turn % 4, remote, local, size);
      /* Copies that fail in a quiet may have had many targets, so this PE is named. */
      const int named = turn >= 4 && turn % 2 == 1 && shmem_ptr(remote, 1) != NULL ? 0 : 1;
      EXPECT(shmemx_ctx_take_error(ctx, &pe) == SHMEMX_ERR_TRANSFER && pe == named, "turn %u",
             turn);
    }
    shmem_barrier_all();
    LOADED(cuda_double_fail)("");
    fill(local, size, turn);
    shmem_barrier_all();
    /* The default context, which would end the job, must not hear of the other's failure. */
    if (shmem_my_pe() == 0) move(SHMEM_CTX_DEFAULT, 0, remote, local, 8);
    if (shmem_my_pe() == 0) move(ctx, 1, remote, local, size);
    EXPECT(shmemx_ctx_take_error(ctx, &pe) == 0, "turn %u", turn);
    shmem_barrier_all();
    CHECK(shmem_my_pe() == 0 || holds(remote, size, turn));
  }
  finish();
}

/* A kernel of PE 0 has faulted. Its transfers of GPU memory fail for good, and the rest goes on. */
static void lasting_error(const char* unused) {
  (void)unused;
  shmem_init();
  char* const gpu = gpu_heap(2 * MiB);
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  CHECK(shmem_ctx_create(SHMEMX_CTX_RETURN_ERRORS, &ctx) == 0);
  if (shmem_my_pe() == 0) LOADED(cuda_double_fault)();
  for (unsigned way = 0; way < 4 && shmem_my_pe() == 0; ++way) {
    int pe = -1;
    move(ctx, way, gpu, gpu + MiB, MiB);
    EXPECT(shmemx_ctx_take_error(ctx, &pe) == SHMEMX_ERR_TRANSFER, "way %u", way);
  }
  CHECK(shmem_malloc_with_hints((size_t)20 * MiB, SHMEMX_MALLOC_CUDA) == NULL);
  char* const host = shmem_malloc(most_bytes);
  shmem_putmem(host, memcpy(mapped_buffer(), pattern(1), MiB), MiB, next_pe());
  shmem_barrier_all();
  CHECK(memcmp(host, pattern(1), MiB) == 0);
  shmem_free(gpu);
  shmem_finalize();
}

/* PE 0 has a transfer under way when PE 1 dies, since that blocks in the driver. */
static void death_in_copy(const char* unused) {
  (void)unused;
  shmem_init();
  char* const gpu = gpu_heap(2 * MiB);
  shmem_ctx_t ctx = SHMEM_CTX_INVALID;
  CHECK(shmem_ctx_create(SHMEMX_CTX_RETURN_ERRORS, &ctx) == 0);
  LOADED(cuda_double_block)(shmem_my_pe() == 1);
  shmem_barrier_all();
  if (shmem_my_pe() == 1) {
    while (LOADED(cuda_double_blocked_calls)() == 0) usleep(100);
    raise(SIGKILL);
  }
  int pe = -1;
  shmem_ctx_getmem(ctx, gpu, gpu + MiB, MiB, 1);
  CHECK(shmemx_ctx_take_error(ctx, &pe) == SHMEMX_ERR_PE_FAILED && pe == 1);
  shmem_finalize();
  puts("PE 0 has survived");
}

/* A real driver copies pageable memory at a fraction of the speed. */
static void pinned_copies(const char* unused) {
  (void)unused;
  shmem_init();
  char* const host = shmem_malloc(most_bytes);
  char* const gpu = gpu_heap(most_bytes);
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
  CHECK(equals(block, rule, 5));
}

/* The GPU memory that open descriptors keep. */
static size_t kept_by_descriptors(void) {
  size_t kept = 0;
  for (int descriptor = 3; descriptor < 256; ++descriptor) {
    char link[32];
    char name[64] = "";
    struct stat file;
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, name, sizeof name - 1) > 0 && strstr(name, "memfd:cuda-double") != NULL &&
        fstat(descriptor, &file) == 0) {
      kept += (size_t)file.st_size;
    }
  }
  return kept;
}

/* The other PEs have their part of the growth by then, and must give it back. */
static void cancelled_growth(const char* failing) {
  shmem_init();
  gpu_heap(MiB);
  const size_t before = kept_by_descriptors();
  CHECK(before > 0);
  if (shmem_my_pe() == number(failing)) LOADED(cuda_double_fail)("cuMemCreate");
  CHECK(shmem_malloc_with_hints((size_t)20 * MiB, SHMEMX_MALLOC_CUDA) == NULL);
  CHECK(kept_by_descriptors() <= before);
  LOADED(cuda_double_fail)("");
  gpu_heap((size_t)20 * MiB);
  finish();
}

const struct scenario double_scenarios[] = {{"cancelled_growth", cancelled_growth},
                                            {"failed_copy", failed_copy},
                                            {"returned_failure", returned_failure},
                                            {"death_in_copy", death_in_copy},
                                            {"lasting_error", lasting_error},
                                            {"pinned_copies", pinned_copies},
                                            {"strictness", strictness},
                                            {NULL, NULL}};
