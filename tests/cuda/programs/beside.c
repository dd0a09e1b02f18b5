/* Transom beside a program's own use of CUDA. */
#include <pthread.h>
#include <unistd.h>

#include "cuda/double/controls.h"
#include "gpu.h"

/* The first copy comes before Transom has met the GPU. */
static void after_own_copy(const char* unused) {
  (void)unused;
  shmem_init();
  use_gpu(0);
  char* const local = cuda_malloc(MiB);
  char* const source = cuda_malloc(MiB);
  char* const block = shmem_malloc(MiB);
  for (unsigned seed = 1; seed <= 3; ++seed) {
    fill(source, MiB, seed);
    CUDA(cuMemcpyDtoD, (uintptr_t)local, (uintptr_t)source, MiB);
    shmem_putmem(block, local, MiB, next_pe());
    shmem_barrier_all();
    EXPECT(holds(block, MiB, seed), "copy %u", seed);
    shmem_barrier_all();
  }
  cuda_free(source);
  cuda_free(local);
  finish();
}

/* Says what the put sent. The copy is made beside a "kernel" or a "capture", on an "other" GPU than
 * the PE's, or after the program has "cleared" the context's flags, also into the "heap". */
static void after_hidden_copy(const char* how) {
  shmem_init();
  use_gpu(0);
  char* const block = shmem_malloc(MiB);
  const bool is_first = strcmp(how, "kernel") == 0 || strcmp(how, "capture") == 0;
  char* local = strcmp(how, "heap") == 0 ? gpu_heap(MiB) : cuda_malloc(MiB);
  if (!is_first) shmem_putmem(block, local, 8, shmem_my_pe());
  shmem_barrier_all();
  if (strcmp(how, "other") == 0) {
    use_gpu(1);
    local = cuda_malloc(MiB);
  }
  char* const source = cuda_malloc(MiB);
  fill(source, MiB, 1);
  CHECK(((CUresult(*)(unsigned))driver_symbol("cuCtxSetFlags"))(0) == CUDA_SUCCESS);
  CUDA(cuMemcpyDtoD, (uintptr_t)local, (uintptr_t)source, MiB);
  LOADED(cuda_double_occupy)(strcmp(how, "kernel") == 0);
  LOADED(cuda_double_capture)(strcmp(how, "capture") == 0);
  for (int round = 0; round < 3; ++round) shmem_putmem(block, local, MiB, next_pe());
  shmem_barrier_all();
  LOADED(cuda_double_occupy)(0);
  LOADED(cuda_double_capture)(0);
  puts(holds(block, MiB, 1) ? "the data is fresh" : "the data is stale");
  shmem_finalize();
}

static void during_capture(const char* unused) {
  (void)unused;
  shmem_init();
  use_gpu(0);
  char* const host = shmem_malloc(MiB);
  fill(host, MiB, 1);
  LOADED(cuda_double_capture)(1);
  char* const block = gpu_heap(MiB);
  shmem_putmem(block, host, MiB, next_pe());
  shmem_barrier_all();
  shmem_putmem(host, block, MiB, next_pe());
  shmem_barrier_all();
  LOADED(cuda_double_capture)(0);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  CUDA(cuThreadExchangeStreamCaptureMode, &mode);
  CHECK(mode == CU_STREAM_CAPTURE_MODE_GLOBAL && holds(block, MiB, 1));
  finish();
}

/* With "reopen" the program goes on with a new context, and with "use" it needs the old one. */
static void reset(const char* then) {
  shmem_init();
  char* const block = gpu_heap(2 * MiB);
  char* const host = shmem_calloc(1, MiB);
  shmem_putmem(block, host, MiB, next_pe());
  shmem_barrier_all();
  CUDA(cuDevicePrimaryCtxReset, 0);
  if (*then != '\0') use_gpu(0);
  if (strcmp(then, "use") == 0) shmem_putmem(block, block + MiB, 8, shmem_my_pe());
  shmem_putmem(host, mapped_buffer(), 8, next_pe());
  shmem_free(block);
  shmem_finalize();
}

static long landed;

static void put_and_finalize(void) {
  long* const value = (long*)mapped_buffer();
  *value = 7;
  shmem_long_put(&landed, value, 1, next_pe());
  shmem_barrier_all();
  CHECK(landed == 7);
  shmem_finalize();
}

/* That handler runs after the driver's, and the last copy must be complete by then. */
static void in_exit_handler(const char* unused) {
  (void)unused;
  shmem_init();
  CHECK(atexit(put_and_finalize) == 0);
  char* const block = gpu_heap(MiB);
  shmem_putmem(block, pattern(1), MiB, next_pe());
  shmem_barrier_all();
  shmem_putmem_nbi(block, pattern(2), MiB, shmem_my_pe());
}

static void note_return(void) { shmem_long_atomic_set(&landed, 1, 0); }

/* Nobody finalizes. PE 1 returns from main with a copy under way, and PE 0 then uses its GPU. */
static void without_finalize(const char* unused) {
  (void)unused;
  start_pes(0);
  char* const block = gpu_heap(2 * MiB);
  if (shmem_my_pe() == 1) {
    CHECK(atexit(note_return) == 0);
    shmem_putmem_nbi(block + MiB, pattern(2), MiB, 1);
    return;
  }
  shmem_long_wait_until(&landed, SHMEM_CMP_EQ, 1);
  usleep(50000); /* for the driver's exit handler, if nothing holds it back */
  shmem_putmem(block, pattern(1), MiB, 1);
  shmem_quiet();
  shmem_getmem(block, block, MiB, 1);
  CHECK(holds(block, MiB, 1));
}

static void check_arrival(void) { CHECK(landed == 7); }

/* A put on a context of its own is left to the finalize at exit, though the GPU's threads have
 * started. */
static void context_at_exit(const char* unused) {
  (void)unused;
  start_pes(0);
  CHECK(atexit(check_arrival) == 0);
  gpu_heap(MiB);
  shmem_ctx_t context;
  CHECK(shmem_ctx_create(0, &context) == 0);
  shmem_ctx_session_start(context, SHMEM_CTX_SESSION_BATCH, NULL, 0);
  shmem_ctx_long_p(context, &landed, 7, (shmem_my_pe() + 1) % shmem_n_pes());
}

static void* blocks[2];

static void free_blocks(void) {
  for (size_t i = 0; i < LENGTH(blocks); ++i) shmem_free(blocks[i]);
  puts("the blocks are freed");
}

/* As with a global's destructor, that handler is older than the driver's. PE 0 opens its GPU early.
 */
static void freed_at_exit(const char* unused) {
  (void)unused;
  start_pes(0);
  blocks[0] = shmem_malloc(MiB);
  CHECK(atexit(free_blocks) == 0);
  use_gpu(0);
  if (shmem_my_pe() == 0) shmem_putmem(blocks[0], cuda_malloc(MiB), MiB, 1);
  blocks[1] = gpu_heap(MiB);
  shmem_putmem_nbi(blocks[1], pattern(1), MiB, next_pe());
}

/* The driver runs, and Transom cannot use it. */
static void useless_driver(const char* unused) {
  (void)unused;
  shmem_init();
  use_gpu(0);
  char* const block = shmem_malloc(MiB);
  shmem_putmem(block, memcpy(mapped_buffer(), pattern(1), MiB), MiB, next_pe());
  shmem_barrier_all();
  CHECK(memcmp(block, pattern(1), MiB) == 0);
  puts("host memory works");
  fflush(stdout);
  shmem_barrier_all();
  shmem_putmem(block, cuda_malloc(MiB), MiB, next_pe());
  shmem_finalize();
}

static void host_buffers(const char* unused) {
  (void)unused;
  static long global;
  long on_stack = 1;
  shmem_init();
  gpu_heap(MiB);
  long* const block = shmem_calloc(2, sizeof *block);
  long* const small = calloc(1, sizeof *small);
  /* A sanitizer's malloc maps its blocks. */
  long* const buffers[] = {&on_stack, &global, block + 1, (void*)small < sbrk(0) ? small : &global};
  const uint64_t before = LOADED(cuda_double_pointer_queries)();
  for (size_t i = 0; i < LENGTH(buffers); ++i) {
    shmem_long_put(block, buffers[i], 1, next_pe());
    shmem_long_get(buffers[i], block, 1, next_pe());
  }
  CHECK(LOADED(cuda_double_pointer_queries)() == before);
  shmem_putmem(block, mapped_buffer(), sizeof *block, next_pe());
  CHECK(LOADED(cuda_double_pointer_queries)() > before);
  free(small);
  finish();
}

static void* use_last_gpu(void* unused) {
  use_gpu(1);
  return unused;
}

static void chosen_by_thread(const char* unused) {
  (void)unused;
  pthread_t thread;
  CUdevice current = -1;
  shmem_init();
  CHECK(pthread_create(&thread, NULL, use_last_gpu, NULL) == 0 && pthread_join(thread, NULL) == 0);
  gpu_heap(MiB);
  CUDA(cuCtxGetDevice, &current);
  CHECK(current == 1);
  finish();
}

const struct scenario beside_scenarios[] = {
    {"after_own_copy", after_own_copy},     {"after_hidden_copy", after_hidden_copy},
    {"freed_at_exit", freed_at_exit},       {"useless_driver", useless_driver},
    {"during_capture", during_capture},     {"reset", reset},
    {"in_exit_handler", in_exit_handler},   {"without_finalize", without_finalize},
    {"context_at_exit", context_at_exit},   {"host_buffers", host_buffers},
    {"chosen_by_thread", chosen_by_thread}, {NULL, NULL}};
