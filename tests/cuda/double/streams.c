/* Streams, whose work happens as late as it may, when the stream is synchronized; or at once. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "state.h"

/* What cuMemAllocPitch would give. */
enum { sure_pitch = 512 };

struct side {
  CUdeviceptr address;
  size_t pitch;
  size_t extent;
  char* bytes;
  bool on_device;
};

struct copy {
  struct side to, from;
  size_t width, height;
  struct launch* launch; /* if it is a kernel instead */
  struct copy* next;
};

struct CUstream_st {
  CUcontext context;
  unsigned long long context_id;
  struct copy *first, *last;
  bool was_asked; /* whether its work was done */
  CUstream next;
};

static CUstream streams;
static struct CUstream_st default_streams[most_gpus];
static uint64_t host_bytes, pageable_bytes;
static _Atomic int is_blocking, blocked_calls, is_occupied, launches_until_occupied;

static CUstream default_stream(const char* function) {
  return &default_streams[current_context(function)->device];
}

static CUstream* find_stream(const char* function, CUstream stream) {
  CUstream* link = &streams;
  while (*link != NULL && *link != stream) link = &(*link)->next;
  if (*link == NULL) breach(function, "that is no stream, or one that waits for users' kernels");
  if (stream->context != current_context(function)) {
    breach(function, "the stream's context is not current");
  }
  if (stream->context_id != stream->context->id) breach(function, "a reset has ended the stream");
  return link;
}

bool copy_pending(CUdeviceptr address, size_t size) {
  for (CUstream stream = streams; stream != NULL; stream = stream->next) {
    for (const struct copy* each = stream->first; each != NULL; each = each->next) {
      if (overlap(each->to.address, each->to.extent, address, size) ||
          overlap(each->from.address, each->from.extent, address, size)) {
        return true;
      }
    }
  }
  return false;
}

static void locate(const char* function, struct side* side, const struct copy* copy) {
  const unsigned gpu = 1U << current_context(function)->device;
  const CUdeviceptr address = side->address;
  side->extent = (copy->height - 1) * side->pitch + copy->width;
  side->on_device = device_range(address) != NULL || overlapping(reserved, address, 1) != NULL;
  side->bytes = side->on_device ? device_bytes(address, side->extent, gpu) : pointer_to(address);
  if (side->bytes == NULL) breach(function, "the range is not all mapped for this GPU");
  if (side->on_device) return;
  host_bytes += copy->width * copy->height;
  const struct range* range = pinned_range(address, side->extent);
  if (range != NULL &&
      (address < range->address || address + side->extent > range->address + range->size)) {
    breach(function, "the range is only partly inside a pinned one");
  }
  if (range == NULL || (range->access & gpu) == 0) pageable_bytes += copy->width * copy->height;
}

static bool is_held_up(CUstream stream) {
  for (const struct copy* each = stream->first; each != NULL; each = each->next) {
    if (each->launch != NULL && is_occupied) return true;
  }
  return false;
}

static void drain(CUstream stream, bool perform) {
  while (stream->first != NULL) {
    struct copy* copy = stream->first;
    for (size_t row = 0; perform && row < copy->height; ++row) {
      memmove(copy->to.bytes + row * copy->to.pitch, copy->from.bytes + row * copy->from.pitch,
              copy->width);
    }
    if (copy->launch != NULL) end_launch(copy->launch, perform);
    stream->first = copy->next;
    free(copy);
  }
}

void complete_default_stream(int device) { drain(&default_streams[device], true); }

static void append(CUstream stream, struct copy copy) {
  struct copy* added = malloc(sizeof copy);
  REQUIRE(added != NULL, "the host has no memory");
  *added = copy;
  *(stream->first == NULL ? &stream->first : &stream->last->next) = added;
  stream->last = added;
  if (setting("CUDA_DOUBLE_AT_ONCE", 0) != 0 && !is_held_up(stream)) drain(stream, true);
}

static CUresult enqueue(const char* function, CUstream stream, struct copy copy) {
  if (stream != default_stream(function)) find_stream(function, stream);
  if (copy.width == 0 || copy.height == 0) return CUDA_SUCCESS;
  locate(function, &copy.to, &copy);
  locate(function, &copy.from, &copy);
  if (copy.height == 1 && copy.to.address != copy.from.address &&
      overlap(copy.to.address, copy.width, copy.from.address, copy.width)) {
    breach(function, "the source and the destination overlap");
  }
  if (copy.height > 1 && copy.to.on_device && copy.from.on_device &&
      (copy.to.pitch | copy.from.pitch) % sure_pitch != 0 && lacks("odd-pitches")) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  append(stream, copy);
  return CUDA_SUCCESS;
}

void enqueue_launch(const char* function, CUstream stream, struct launch* launch) {
  if (launches_until_occupied > 0 && --launches_until_occupied == 0) is_occupied = true;
  append(*find_stream(function, stream), (struct copy){.launch = launch});
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t ByteCount, CUstream hStream) {
  ENTER_CONTEXT();
  const struct copy copy = {{.address = dst}, {.address = src}, ByteCount, 1, NULL, NULL};
  return enqueue(__func__, hStream, copy);
}

/* It returns before its copy is done, unless the context or the destination forbids that. */
CUresult cuMemcpyDtoD(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount) {
  enum { sync_memops = 0x80 };
  ENTER_CONTEXT();
  const struct copy copy = {
      {.address = dstDevice}, {.address = srcDevice}, ByteCount, 1, NULL, NULL};
  const CUresult result = enqueue(__func__, default_stream(__func__), copy);
  const struct range* target = device_range(dstDevice);
  if ((current_context(__func__)->flags & sync_memops) != 0 ||
      (target != NULL && target->is_synchronous)) {
    drain(default_stream(__func__), true);
  }
  return result;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
  ENTER_CONTEXT();
  REQUIRE(hStream == CU_STREAM_LEGACY, "the double knows this only of the default stream");
  *captureStatus = CU_STREAM_CAPTURE_STATUS_NONE;
  return is_capturing ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT : CUDA_SUCCESS;
}

/* Work gets done between one query and the next. */
CUresult cuStreamQuery(CUstream hStream) {
  ENTER_CONTEXT();
  spare_capture(__func__);
  if (hStream == CU_STREAM_LEGACY) {
    REQUIRE(!is_capturing, "the default stream must not be used during a capture");
    if (is_occupied) return CUDA_ERROR_NOT_READY;
  }
  CUstream stream =
      hStream == CU_STREAM_LEGACY ? default_stream(__func__) : *find_stream(__func__, hStream);
  if (stream->was_asked && !is_held_up(stream)) drain(stream, true);
  stream->was_asked = stream->first != NULL;
  return stream->was_asked ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* pCopy, CUstream hStream) {
  ENTER_CONTEXT();
  const CUDA_MEMCPY2D c = *pCopy;
  REQUIRE(c.dstMemoryType == CU_MEMORYTYPE_UNIFIED && c.srcMemoryType == CU_MEMORYTYPE_UNIFIED &&
              (c.dstXInBytes | c.dstY | c.srcXInBytes | c.srcY) == 0,
          "the double knows only unified addresses without offsets");
  REQUIRE(c.dstPitch >= c.WidthInBytes && c.srcPitch >= c.WidthInBytes, "a pitch is too small");
  if (c.dstPitch > most_pitch || c.srcPitch > most_pitch) return CUDA_ERROR_INVALID_VALUE;
  const struct copy copy = {{.address = c.dstDevice, .pitch = c.dstPitch},
                            {.address = c.srcDevice, .pitch = c.srcPitch},
                            c.WidthInBytes,
                            c.Height,
                            NULL,
                            NULL};
  return enqueue(__func__, hStream, copy);
}

CUresult cuStreamCreate(CUstream* phStream, unsigned int Flags) {
  ENTER_CONTEXT();
  REQUIRE(Flags == CU_STREAM_NON_BLOCKING, "such a stream waits for users' kernels");
  CUstream stream = malloc(sizeof *stream);
  REQUIRE(stream != NULL, "the host has no memory");
  *stream = (struct CUstream_st){
      current_context(__func__), current_context(__func__)->id, NULL, NULL, false, streams};
  *phStream = streams = stream;
  ++objects;
  ++set_up_calls;
  return CUDA_SUCCESS;
}

void cuda_double_occupy(int occupies) { is_occupied = occupies; }
void cuda_double_occupy_at_launch(int launch) { launches_until_occupied = launch; }
void cuda_double_block(int blocks) { is_blocking = blocks; }
int cuda_double_blocked_calls(void) { return blocked_calls; }

void wait_for_kernels(const char* function) {
  if (!is_occupied) return;
  if (gettid() == getpid()) breach(function, "it waits for a kernel that may wait for a peer");
  for (++blocked_calls; is_occupied;) usleep(100);
  --blocked_calls;
}

/* When it fails, the copies are lost. */
CUresult cuStreamSynchronize(CUstream hStream) {
  if (is_blocking) {
    for (++blocked_calls; is_blocking;) usleep(100);
    --blocked_calls;
  }
  LOCK();
  if (has_ended) return CUDA_ERROR_DEINITIALIZED;
  spare_capture(__func__);
  REQUIRE(!is_held_up(*find_stream(__func__, hStream)), "it waits for a kernel that cannot run");
  drain(hStream, !fails(__func__) && !has_fault);
  return has_fault         ? CUDA_ERROR_ILLEGAL_ADDRESS
         : fails(__func__) ? CUDA_ERROR_UNKNOWN
                           : CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
  ENTER_CONTEXT();
  CUstream* link = find_stream(__func__, hStream);
  REQUIRE(hStream->first == NULL, "nobody can learn when its copies end");
  *link = hStream->next;
  free(hStream);
  --objects;
  ++set_up_calls;
  return CUDA_SUCCESS;
}

uint64_t cuda_double_host_bytes(void) {
  LOCK();
  return host_bytes;
}

uint64_t cuda_double_pageable_bytes(void) {
  LOCK();
  return pageable_bytes;
}
