/* Check 7: the library's calls while the program captures a graph in the global mode. */
#include <pthread.h>

#include "probe.h"

struct attempt {
  const struct call* call;
  CUstreamCaptureMode mode;
  CUresult result;
};

static void* make_call(void* argument) {
  struct attempt* attempt = argument;
  CUstreamCaptureMode mode = attempt->mode;
  CUDA(cuCtxPushCurrent, context);
  CUDA(cuThreadExchangeStreamCaptureMode, &mode);
  attempt->result = attempt->call->make();
  CUDA(cuThreadExchangeStreamCaptureMode, &mode);
  CUcontext unused = NULL;
  CUDA(cuCtxPopCurrent, &unused);
  return NULL;
}

/* Returns what the end of the capture gave. */
static CUresult capture_around(struct attempt* attempt, bool on_other_thread) {
  CUstream captured = new_stream();
  const CUdeviceptr block = number_of(gpu_block(16));
  if (attempt->call->prepare != NULL) attempt->call->prepare();
  CUDA(cuStreamBeginCapture, captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
  CUDA(cuMemcpyAsync, block, block + 8, 8, captured);
  pthread_t thread;
  if (!on_other_thread) {
    make_call(attempt);
  } else if (pthread_create(&thread, NULL, make_call, attempt) == 0) {
    pthread_join(thread, NULL);
  } else {
    fail("cannot start a thread");
  }
  CUgraph graph = NULL;
  const CUresult ending = DRIVER(cuStreamEndCapture)(captured, &graph);
  CUDA(cuStreamSynchronize, stream); /* a refused wait leaves its copy behind */
  return ending;
}

static void try_each_call(CUstreamCaptureMode mode) {
  open_gpu();
  set_up_calls();
  for (int on_other_thread = 0; on_other_thread < 2; ++on_other_thread) {
    const char* where = on_other_thread ? "another thread" : "the capturing thread";
    int harmless = 0;
    for (const struct call* call = calls; call->name != NULL; ++call) {
      struct attempt attempt = {call, mode, CUDA_SUCCESS};
      const CUresult ending = capture_around(&attempt, on_other_thread);
      if (attempt.result == CUDA_SUCCESS && ending == CUDA_SUCCESS) {
        ++harmless;
      } else {
        expect(mode != CU_STREAM_CAPTURE_MODE_RELAXED, "%s on %s gives %d and the capture %d",
               call->name, where, (int)attempt.result, (int)ending);
      }
    }
    note("%d calls on %s are harmless", harmless, where);
  }
}

static void relaxed(void) { try_each_call(CU_STREAM_CAPTURE_MODE_RELAXED); }
static void not_relaxed(void) { try_each_call(CU_STREAM_CAPTURE_MODE_GLOBAL); }

const struct check capture_check = {
    "in the relaxed mode, the calls of check 5 succeed during a capture and do not spoil it",
    {{"relaxed", relaxed, false}, {"not relaxed", not_relaxed, true}}};
