/* Checks 8 and 11: the end of a context, of the driver, of a neighbour, and of a kernel. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "probe.h"

static unsigned long long opened_id;
static char *piece, *pinned;

static CUresult get_context_id(unsigned long long* id) {
  /* Headers before CUDA 12 do not declare it. */
  CUresult (*get_id)(CUcontext, unsigned long long*) = driver_symbol("cuCtxGetId");
  return get_id(context, id);
}

/* The library asks this before each use of the context, so it must be safe on one that has ended.
 */
static bool looks_open(void) {
  unsigned long long id = 0;
  return get_context_id(&id) == CUDA_SUCCESS && id == opened_id;
}

static bool is_active(void) {
  unsigned flags = 0;
  int active = 0;
  return DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

static bool cpu_can_read(void* address) {
  char byte = 0;
  return process_vm_readv(getpid(), &(struct iovec){&byte, 1}, 1, &(struct iovec){address, 1}, 1,
                          0) == 1;
}

/* If the driver does not answer, the library takes what the CPU can read for host memory. */
static void ask_about_pointers(void) {
  const CUresult result = ask_about_host_pointer();
  note("a pointer query: %s", explain(result));
  if (result == CUDA_SUCCESS) return;
  confirm(cpu_can_read(pinned) && !cpu_can_read(piece), "a read tells host from GPU memory");
}

static void open_as_library(void) {
  open_gpu();
  must(get_context_id(&opened_id), "cuCtxGetId");
  piece = new_piece();
  pinned = pageable_block(piece_size);
  CUDA(cuMemHostRegister, pinned, piece_size, CU_MEMHOSTREGISTER_PORTABLE);
  copy(piece, pinned, piece_size);
  if (!looks_open()) expect(false, "a context in use looks ended");
}

/* cudaDeviceReset comes down to this call. The exit runs the driver's handlers over what we leak.
 */
static void reset(void) {
  open_as_library();
  CUDA(cuDevicePrimaryCtxReset, device);
  confirm(!is_active(), "the context is inactive");
  confirm(!looks_open(), "it looks ended by its id");
  ask_about_pointers();
  open_gpu();
  confirm(!looks_open(), "it looks ended once the program has opened the GPU again");
  entering("exit");
  exit(0);
}

static _Atomic bool is_reset;

static void* pin_until_reset(void* unused) {
  char* const pages = pageable_block(piece_size);
  CUDA(cuCtxSetCurrent, context);
  while (!is_reset) {
    if (DRIVER(cuMemHostRegister)(pages, piece_size, CU_MEMHOSTREGISTER_PORTABLE) == CUDA_SUCCESS) {
      DRIVER(cuMemHostUnregister)(pages);
    }
    usleep(10);
  }
  return unused;
}

/* After a host allocation or free, a thread of the library may be in those calls. */
static void reset_while_pinning(void) {
  pthread_t thread;
  open_as_library();
  if (pthread_create(&thread, NULL, pin_until_reset, NULL) != 0) fail("cannot start a thread");
  usleep(20000);
  CUDA(cuDevicePrimaryCtxReset, device);
  is_reset = true;
  pthread_join(thread, NULL);
  note("both threads go on");
}

static void use_after_reset(void) {
  open_as_library();
  CUDA(cuDevicePrimaryCtxReset, device);
  note("cuMemUnmap: %s", explain(DRIVER(cuMemUnmap)(number_of(piece), piece_size)));
  note("cuMemHostUnregister: %s", explain(DRIVER(cuMemHostUnregister)(pinned)));
  note("cuStreamDestroy: %s", explain(DRIVER(cuStreamDestroy)(stream)));
}

static void tear_down(void) {
  const CUresult result = ask_about_host_pointer();
  expect(result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED, "a pointer query: %s",
         explain(result));
  if (looks_open()) {
    CUDA(cuCtxPushCurrent, context);
    copy(pinned, piece, piece_size);
    CUDA(cuStreamDestroy, stream);
    CUDA(cuMemHostUnregister, pinned);
    CUDA(cuMemUnmap, number_of(piece), piece_size);
    CUDA(cuMemAddressFree, number_of(piece), piece_size);
    note("the context looks open, and a copy and the teardown work");
  } else {
    note("the context looks ended");
  }
  entering("exit");
}

static void exit_with_early_handler(void) {
  atexit(tear_down);
  open_as_library();
  exit(0);
}

static void expect_open(void) { confirm(looks_open(), "it runs before the driver's end"); }

static void exit_with_late_handler(void) {
  open_as_library();
  atexit(tear_down);
  atexit(expect_open);
  exit(0);
}

const struct check teardown_check = {
    "the primary context's state and id show a reset and the driver's end, which comes after later "
    "exit handlers, and a context that looks open can be torn down",
    {{"after a reset", reset, false},
     {"a reset while a thread pins", reset_while_pinning, false},
     {"exit handler from before cuInit", exit_with_early_handler, false},
     {"exit handler from after it", exit_with_late_handler, false},
     {"old handles after a reset", use_after_reset, true}}};

static void own_piece(int socket) {
  open_gpu();
  int descriptor = -1;
  piece = reserve(piece_size);
  commit(piece, &descriptor);
  fill(piece, piece_size, 1);
  tell(socket, descriptor);
  hear(socket);
}

static void outlive_owner(void) {
  const struct peer owner = start_peer(own_piece);
  open_gpu();
  piece = reserve(piece_size);
  attach(piece, hear(owner.socket));
  end_peer(owner);
  confirm(holds(piece, piece_size, 1), "its data can be read");
  fill(piece, piece_size, 2);
  confirm(holds(piece, piece_size, 2), "its memory can be written");
}

static void copy_after_fault(void) {
  open_as_library();
  CUstream faulting = new_stream();
  const char* unmapped = reserve(piece_size);
  must(launch(find_kernel(load_kernels(), "increment"), faulting, unmapped, 1), "cuLaunchKernel");
  const CUresult fault = DRIVER(cuStreamSynchronize)(faulting);
  if (fault == CUDA_SUCCESS) fail("a kernel's store to an unmapped address did not fault");
  note("the kernel: %s", explain(fault));
  for (int pause = 0; pause <= 500; pause += 500) {
    usleep((useconds_t)pause * 1000);
    const CUresult result = try_copy(pinned, piece, 8);
    expect(result != CUDA_SUCCESS, "a copy %d ms later: %s", pause, explain(result));
  }
  ask_about_pointers();
  note("the context looks %s", looks_open() ? "open" : "ended");
}

const struct check failures_check = {
    "imported memory outlives its owner, and after a kernel's fault each copy returns an error "
    "while host memory can still be told from the GPU's",
    {{"the owner is killed", outlive_owner, false}, {"a kernel faults", copy_after_fault, false}}};
