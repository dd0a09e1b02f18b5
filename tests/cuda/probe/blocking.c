/* Checks 5 and 6: which calls return while a kernel waits for the CPU. */
#include <pthread.h>
#include <unistd.h>

#include "probe.h"

/* A call that takes this long counts as blocked. The kernel is then let go, to save time. */
static const double patience = 0.2;

enum { most_streams = 32 };

static CUfunction echo;
static struct echo_words* words;
static CUstream busy[most_streams];
static int busy_count;
static bool fills_gpu;
static int other_process = -1; /* its socket, if the kernel runs there */

/* What another thread of the program does meanwhile. */
struct rival {
  void (*prepare)(void);
  void (*run)(void);
  bool may_block;
};

static _Atomic bool call_returned, kernel_released, rival_returned;
static int rival_overlaps;

static void set_up_kernels(int streams) {
  echo = find_kernel(load_kernels(), "echo");
  words = (struct echo_words*)pinned_block(2 * sizeof *words);
  for (busy_count = 0; busy_count < streams; ++busy_count) busy[busy_count] = new_stream();
}

/* Of many streams, each gets a second kernel. Work that waits its turn is what can block a hardware
 * queue that several streams share. */
static void start_kernels(void) {
  if (other_process >= 0) {
    tell(other_process, -1);
    hear(other_process);
    return;
  }
  words->from_cpu = 0;
  words->from_gpu = 0;
  for (int i = 0; i < (busy_count == 1 ? 1 : 2 * busy_count); ++i) {
    must((fills_gpu ? launch_everywhere : launch)(echo, busy[i % busy_count], words, 1),
         "cuLaunchKernel");
  }
  if (!reaches(&words->from_gpu, 1)) fail("a kernel did not start within 2 s");
}

static void release_kernels(void) {
  kernel_released = true;
  if (other_process >= 0) {
    tell(other_process, -1);
  } else {
    words->from_cpu = 1;
  }
}

/* A kernel that gave up was not waiting all along, and then a call that returned proves nothing. */
static void await_kernels(void) {
  if (other_process >= 0) {
    hear(other_process);
    return;
  }
  for (int i = 0; i < busy_count; ++i) CUDA(cuStreamSynchronize, busy[i]);
  if (words->from_gpu != 2) fail("a kernel gave up before it saw the CPU's store");
}

static void* release_in_time(void* unused) {
  for (const double end = now() + patience; !call_returned && now() < end;) usleep(500);
  release_kernels();
  return unused;
}

static void* run_rival(void* rival) {
  CUDA(cuCtxSetCurrent, context);
  ((const struct rival*)rival)->run();
  rival_returned = true;
  return NULL;
}

static pthread_t start_thread(void* (*run)(void*), const void* argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run, (void*)argument) != 0) fail("cannot start a thread");
  return thread;
}

static bool returns(const struct call* call, const struct rival* rival, double* seconds) {
  if (call->prepare != NULL) call->prepare();
  if (rival != NULL) rival->prepare();
  call_returned = kernel_released = rival_returned = false;
  start_kernels();
  pthread_t threads[2];
  int thread_count = 0;
  if (rival != NULL) {
    threads[thread_count++] = start_thread(run_rival, rival);
    usleep(20000);
    rival_overlaps += !rival_returned;
  }
  threads[thread_count++] = start_thread(release_in_time, NULL);
  const double start = now();
  const CUresult result = call->make();
  *seconds = now() - start;
  const bool in_time = !kernel_released;
  call_returned = true;
  while (thread_count > 0) pthread_join(threads[--thread_count], NULL);
  await_kernels();
  must(result, call->name);
  return in_time;
}

/* The driver loads kernels of its own on first use, so a second try may differ. */
static void try_call(const struct call* call, const struct rival* rival, bool may_block) {
  double seconds = 0;
  if (returns(call, rival, &seconds)) {
    note("%s %.0f us", call->name, seconds * 1e6);
  } else {
    const bool only_once = returns(call, rival, &seconds);
    expect(may_block, "%s blocks%s", call->name, only_once ? " the first time" : "");
  }
}

static void set_up(int streams) {
  open_gpu();
  set_up_calls();
  set_up_kernels(streams);
}

static void try_each_call(void) {
  set_up(1);
  for (const struct call* call = calls; call->name != NULL; ++call) {
    try_call(call, NULL, call->kind == changing_memory || (fills_gpu && call->kind == launching));
  }
}

/* The library gives up such a launch with copies on another stream. */
static CUresult copy_past_launch(void) {
  const CUresult result = launch(echo, busy[1], words + 1, 0);
  return result != CUDA_SUCCESS ? result : copy_pageable();
}

static void try_on_full_gpu(void) {
  fills_gpu = true;
  try_each_call();
  busy[1] = new_stream();
  try_call(&(struct call){"copy beside a launch that waits", copy_past_launch, NULL, copying}, NULL,
           false);
}

const struct check waiting_kernel_check = {
    "while a kernel waits, copies, queries, a buffer's flag and a new stream go ahead, and so does "
    "a loaded kernel unless the GPU is full; pinning and mapping may block",
    {{"one kernel", try_each_call, false},
     {"a kernel that fills the GPU", try_on_full_gpu, false}}};

static void try_copies(const struct rival* rival) {
  for (const struct call* call = calls; call->name != NULL; ++call) {
    if (call->kind == copying) try_call(call, rival, rival != NULL && rival->may_block);
  }
  if (rival != NULL) note("that thread was still in its call at %d tries", rival_overlaps);
}

static void beside_many_streams(void) {
  set_up(most_streams);
  try_copies(NULL);
}

static char* doomed;
static void allocate(void) { doomed = gpu_block(piece_size); }
static void free_block(void) { CUDA(cuMemFree, number_of(doomed)); }

static void beside_free(void) {
  set_up(1);
  try_copies(&(struct rival){allocate, free_block, true});
}

/* With lazy loading, which is the default, a kernel is loaded when it is first looked up. */
static CUmodule fresh_module;
static CUstream rival_stream;

static void load_module(void) {
  fresh_module = load_kernels();
  rival_stream = new_stream();
}

static void launch_first(void) {
  must(launch(find_kernel(fresh_module, "increment"), rival_stream, NULL, 0), "cuLaunchKernel");
}

static void beside_first_launch(void) {
  set_up(1);
  try_copies(&(struct rival){load_module, launch_first, true});
}

static void pin_pages(void) {
  doomed = pageable_block(piece_size);
  CUDA(cuMemHostRegister, doomed, piece_size, CU_MEMHOSTREGISTER_PORTABLE);
}

static void pin_again(void) {
  CUDA(cuMemHostUnregister, doomed);
  CUDA(cuMemHostRegister, doomed, piece_size, CU_MEMHOSTREGISTER_PORTABLE);
}

/* The library's own thread does this, so it must block no copy. */
static void beside_pinning(void) {
  set_up(1);
  try_copies(&(struct rival){pin_pages, pin_again, false});
}

static void run_kernels_on_request(int socket) {
  hear(socket);
  open_gpu();
  set_up_kernels(1);
  for (;;) {
    hear(socket);
    start_kernels();
    tell(socket, -1);
    hear(socket);
    release_kernels();
    await_kernels();
    tell(socket, -1);
  }
}

static void beside_other_process(void) {
  const struct peer peer = start_peer(run_kernels_on_request);
  set_up(0);
  other_process = peer.socket;
  tell(other_process, -1);
  try_copies(NULL);
  end_peer(peer);
}

const struct check busy_driver_check = {
    "copies go ahead beside many waiting kernels, one of another process, and a thread that pins; "
    "a thread that "
    "frees memory or loads a kernel may block them",
    {{"32 busy streams", beside_many_streams, false},
     {"a kernel in another process", beside_other_process, false},
     {"a thread that unpins and pins", beside_pinning, false},
     {"a thread in cuMemFree", beside_free, false},
     {"a thread in a first launch", beside_first_launch, false}}};
