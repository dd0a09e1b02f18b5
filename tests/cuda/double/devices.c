/* The GPUs, their primary contexts, and each thread's stack of contexts. */
#include <stdio.h>
#include <stdlib.h>

#include "state.h"

enum { deepest = 16 };

int gpus;
int first_visible;
bool has_ended;
_Atomic int is_capturing;
static _Thread_local CUstreamCaptureMode capture_mode;
static struct CUctx_st primaries[most_gpus];
static _Thread_local CUcontext stack[deepest];
static _Thread_local int depth;

#define REQUIRE_GPU(device) REQUIRE((device) >= 0 && (device) < gpus, "there is no such GPU")
#define REQUIRE_CONTEXT(context) \
  REQUIRE((context) >= primaries && (context) < primaries + gpus, "that is no context")

static void end(void) {
  LOCK();
  has_ended = true;
}

CUresult cuInit(unsigned int Flags) {
  LOCK();
  REQUIRE(Flags == 0, "the flags must be 0");
  if (fails(__func__)) return CUDA_ERROR_UNKNOWN;
  if (gpus == 0) atexit(end);
  first_visible = (int)setting("CUDA_VISIBLE_DEVICES", 0);
  gpus = getenv("CUDA_VISIBLE_DEVICES") != NULL ? 1 : (int)setting("CUDA_DOUBLE_GPUS", 1);
  REQUIRE(gpus <= most_gpus, "CUDA_DOUBLE_GPUS is too large");
  return gpus > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  ENTER();
  *count = gpus;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  ENTER();
  REQUIRE_GPU(ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
  ENTER();
  REQUIRE_GPU(dev);
  snprintf(name, (size_t)len, "Double of a GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* pciBusId, int len, CUdevice dev) {
  ENTER();
  REQUIRE_GPU(dev);
  REQUIRE(len >= 13, "the text needs 13 characters");
  snprintf(pciBusId, (size_t)len, "00DB:%02X:00.0", (unsigned)dev);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice dev) {
  ENTER();
  REQUIRE_GPU(dev);
  *bytes = (size_t)setting("CUDA_DOUBLE_MEMORY", 1024) << 20;
  return CUDA_SUCCESS;
}

static int attribute(CUdevice_attribute which) {
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return most_pitch;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return !lacks("virtual-memory");
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
      return !lacks("descriptors");
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED: return !lacks("rdma");
    case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED: return !lacks("rdma") && !lacks("dma-buf");
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING:
      return (int)setting("CUDA_DOUBLE_ORDERING", CU_GPU_DIRECT_RDMA_WRITES_ORDERING_NONE);
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS:
      return lacks("flush") ? 0 : CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST;
    default: breach("cuDeviceGetAttribute", "the double does not know that attribute");
  }
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
  ENTER();
  REQUIRE_GPU(dev);
  *pi = attribute(attrib);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  ENTER();
  REQUIRE_GPU(dev);
  primaries[dev].device = dev;
  primaries[dev].active = true;
  *pctx = &primaries[dev];
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned int* flags, int* active) {
  ENTER();
  REQUIRE_GPU(dev);
  *flags = primaries[dev].flags;
  *active = primaries[dev].active;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
  ENTER();
  REQUIRE_GPU(dev);
  primaries[dev] = (struct CUctx_st){.device = dev, .id = primaries[dev].id + 1};
  return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long* ctxId) {
  ENTER();
  REQUIRE_CONTEXT(ctx);
  if (!ctx->active) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  *ctxId = ctx->id;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetFlags(unsigned int* flags) {
  ENTER();
  *flags = current_context(__func__)->flags;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetFlags(unsigned int flags) {
  ENTER();
  current_context(__func__)->flags = flags;
  return CUDA_SUCCESS;
}

void cuda_double_capture(int captures) { is_capturing = captures; }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  const CUstreamCaptureMode old = capture_mode;
  capture_mode = *mode;
  *mode = old;
  return CUDA_SUCCESS;
}

void spare_capture(const char* function) {
  if (is_capturing && capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
    breach(function, "it spoils a graph that is being captured");
  }
}

CUcontext current_context(const char* function) {
  if (depth == 0) breach(function, "this thread has no current context");
  if (!stack[depth - 1]->active) breach(function, "the current context has been reset");
  return stack[depth - 1];
}

CUcontext primary_context(int device) { return &primaries[device]; }

bool is_current_context_reset(void) { return depth > 0 && !stack[depth - 1]->active; }

CUresult cuCtxGetCurrent(CUcontext* pctx) {
  LOCK();
  spare_progress_thread(__func__);
  if (gpus == 0 || has_ended)
    return gpus == 0 ? CUDA_ERROR_NOT_INITIALIZED : CUDA_ERROR_DEINITIALIZED;
  *pctx = depth == 0 ? NULL : stack[depth - 1];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  ENTER();
  if (depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
  *device = stack[depth - 1]->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  ENTER();
  if (depth > 0) --depth;
  if (ctx == NULL) return CUDA_SUCCESS;
  REQUIRE_CONTEXT(ctx);
  stack[depth++] = ctx;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  ENTER();
  REQUIRE_CONTEXT(ctx);
  REQUIRE(depth < deepest, "contexts are pushed and not popped");
  stack[depth++] = ctx;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* pctx) {
  ENTER();
  REQUIRE(depth > 0, "this thread has no current context");
  if (pctx != NULL) *pctx = stack[depth - 1];
  --depth;
  return CUDA_SUCCESS;
}
