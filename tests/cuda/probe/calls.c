/* One of each call that the library makes while a program runs. Each waits for what it queued. */
#include "probe.h"

enum { size = 128 * KiB };

static char *on_gpu, *pinned, *pageable;
static CUfunction increment;

/* What the next call works on. */
static char* target;

void set_up_calls(void) {
  if (driver_has("cuCtxSetFlags")) set_sync_memops(); /* as the library does */
  on_gpu = new_piece();
  pinned = pinned_block(size);
  pageable = pageable_block(size);
}

static CUresult there_and_back(char* other) {
  const CUresult result = try_copy(other, on_gpu, size);
  return result != CUDA_SUCCESS ? result : try_copy(on_gpu, other, size);
}

static CUresult then_wait(CUresult result) {
  return result != CUDA_SUCCESS ? result : DRIVER(cuStreamSynchronize)(stream);
}

static CUresult copy_pinned(void) { return there_and_back(pinned); }
CUresult copy_pageable(void) { return there_and_back(pageable); }
static CUresult copy_on_gpu(void) { return there_and_back(on_gpu + size); }

static CUresult copy_rows(void) {
  return then_wait(try_copy_rows(on_gpu + size, 512, on_gpu, 512, 8, size / 512));
}

static CUresult create_stream(void) {
  CUstream unused = NULL;
  return DRIVER(cuStreamCreate)(&unused, CU_STREAM_NON_BLOCKING);
}

static void load_kernel(void) {
  if (increment == NULL) increment = find_kernel(load_kernels(), "increment");
}

static CUresult run_kernel(void) { return then_wait(launch(increment, stream, on_gpu, 1)); }

static void make_buffer(void) { target = gpu_block(size); }

static CUresult flag_buffer(void) {
  const unsigned on = 1;
  return DRIVER(cuPointerSetAttribute)(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, number_of(target));
}

static void make_pages(void) { target = pageable_block(piece_size); }

static CUresult pin(void) {
  return DRIVER(cuMemHostRegister)(target, piece_size, CU_MEMHOSTREGISTER_PORTABLE);
}

static void make_pinned_pages(void) {
  make_pages();
  must(pin(), "cuMemHostRegister");
}

static CUresult unpin(void) { return DRIVER(cuMemHostUnregister)(target); }

static void make_room(void) { target = reserve(piece_size); }

static CUresult map(void) {
  const CUmemAllocationProp properties = piece_properties();
  CUmemGenericAllocationHandle handle = 0;
  const CUresult result = DRIVER(cuMemCreate)(&handle, piece_size, &properties, 0);
  return result != CUDA_SUCCESS ? result : try_map(target, handle);
}

static void make_piece(void) { target = new_piece(); }
static CUresult unmap(void) { return DRIVER(cuMemUnmap)(number_of(target), piece_size); }

const struct call calls[] = {
    {"pinned copy", copy_pinned, NULL, copying},
    {"pageable copy", copy_pageable, NULL, copying},
    {"copy on the GPU", copy_on_gpu, NULL, copying},
    {"2D copy", copy_rows, NULL, copying},
    {"pointer query", ask_about_host_pointer, NULL, other_call},
    {"flag on a buffer", flag_buffer, make_buffer, other_call},
    {"new stream", create_stream, NULL, other_call},
    {"loaded kernel", run_kernel, load_kernel, launching},
    {"pin", pin, make_pages, changing_memory},
    {"unpin", unpin, make_pinned_pages, changing_memory},
    {"map", map, make_room, changing_memory},
    {"unmap", unmap, make_piece, changing_memory},
    {0},
};
