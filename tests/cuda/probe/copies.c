/* Checks 9 and 10: the program's own copies, copies of odd shapes, and a dma-buf. */
#include <string.h>

#include "probe.h"

enum { large = 32 * MiB, small = 64 * KiB, tail = 256 };

enum writer { from_pageable, from_gpu, by_memset };

static char *source, *target, *seen;

/* Has the program's call give the last bytes of `size` a value, on the default stream. */
static void write_as_program(enum writer writer, size_t size, char value) {
  memset(seen, value, tail);
  if (writer != by_memset) copy(source + size - tail, seen, tail);
  switch (writer) {
    case from_pageable: CUDA(cuMemcpyHtoD, number_of(target), source, size); break;
    case from_gpu: CUDA(cuMemcpyDtoD, number_of(target), number_of(source), size); break;
    case by_memset: CUDA(cuMemsetD8, number_of(target), (unsigned char)value, size); break;
  }
}

/* Drivers treat small and large copies differently, so the rounds take turns. */
static int count_stale_rounds(enum writer writer, int* rounds) {
  static int last_value;
  int stale = 0;
  const double end = now() + 0.1;
  for (*rounds = 0; *rounds < 4 || now() < end; ++*rounds) {
    const size_t size = *rounds % 2 == 0 ? large : small;
    last_value = last_value % 101 + 1;
    write_as_program(writer, size, (char)last_value);
    copy(seen + tail, target + size - tail, tail);
    stale += memcmp(seen, seen + tail, tail) != 0;
    while (DRIVER(cuStreamQuery)(CU_STREAM_LEGACY) == CUDA_ERROR_NOT_READY) {
    }
  }
  return stale;
}

static void race_with(enum writer writer) {
  open_gpu();
  source = writer == from_pageable ? pageable_block(large) : gpu_block(large);
  target = gpu_block(large);
  seen = pinned_block(2 * (size_t)tail);
  int rounds = 0;
  int stale = count_stale_rounds(writer, &rounds);
  note("%d of %d reads are stale without the flag", stale, rounds);
  set_sync_memops();
  unsigned flags = 0;
  CUDA(cuCtxGetFlags, &flags);
  if ((flags & 0x80) == 0) expect(false, "cuCtxGetFlags does not show the flag");
  stale = count_stale_rounds(writer, &rounds);
  expect(stale == 0, "%d of %d with it", stale, rounds);
}

static void flag_after_copy(void) {
  const unsigned on = 1;
  open_gpu();
  source = gpu_block(large);
  target = gpu_block(large);
  seen = pinned_block(2 * (size_t)tail);
  write_as_program(from_gpu, large, 7);
  CUDA(cuPointerSetAttribute, &on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, number_of(target));
  copy(seen + tail, target + large - tail, tail);
  confirm(memcmp(seen, seen + tail, tail) == 0, "it waits for the copy");
}

static void race_with_upload(void) { race_with(from_pageable); }
static void race_with_copy(void) { race_with(from_gpu); }
static void race_with_memset(void) { race_with(by_memset); }

const struct check early_return_check = {
    "with CU_CTX_SYNC_MEMOPS, or once the buffer has its own flag, our stream reads what the "
    "program's copy or memset has just written",
    {{"pageable copy", race_with_upload, false},
     {"copy on the GPU", race_with_copy, false},
     {"memset", race_with_memset, false},
     {"a flag on the buffer after a copy", flag_after_copy, false}}};

static void copy_odd_rows(const char* sides, char* to, char* from) {
  enum { height = 100, size = 4 * KiB, widest = 8 };
  char original[size], wanted[size], found[size];
  fill(from, size, 1);
  copy(original, from, size);
  int refused = 0;
  int wrong = 0;
  for (size_t width = 1; width <= widest; ++width) {
    const size_t to_pitch = 2 * width + 1;
    const size_t from_pitch = 2 * width + 7;
    memset(wanted, 0, size);
    copy(to, wanted, size);
    if (try_copy_rows(to + 1, to_pitch, from + 3, from_pitch, width, height) == CUDA_SUCCESS) {
      for (size_t row = 0; row < height; ++row) {
        memcpy(wanted + 1 + row * to_pitch, original + 3 + row * from_pitch, width);
      }
    } else {
      ++refused;
    }
    CUDA(cuStreamSynchronize, stream);
    copy(found, to, size);
    wrong += memcmp(found, wanted, size) != 0;
  }
  expect(wrong == 0, "%s: %d wrong, %d refused", sides, wrong, refused);
}

static void copy_each_way(void) {
  open_gpu();
  char* piece = new_piece();
  char* pinned = pinned_block(small);
  char* pageable = pageable_block(small);
  copy_odd_rows("on the GPU", piece, gpu_block(small));
  copy_odd_rows("to pinned", pinned, piece);
  copy_odd_rows("from pinned", piece, pinned);
  copy_odd_rows("to pageable", pageable, piece);
  copy_odd_rows("from pageable", piece, pageable);
}

static void export_dma_buf(void) {
  open_gpu();
  if (attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) == 0) {
    lack("dma-bufs from cuMemGetHandleForAddressRange on this GPU");
  }
  int descriptor = -1;
  const CUdeviceptr piece = number_of(new_piece());
  const CUresult result = DRIVER(cuMemGetHandleForAddressRange)(
      &descriptor, piece, piece_size, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
  expect(result == CUDA_SUCCESS && descriptor >= 0, "%s", explain(result));
}

const struct check odd_copies_check = {
    "a 2D copy with odd pitches is right or is refused at once, and a piece gives a dma-buf after "
    "its handle is released",
    {{"rows of 1 to 8 bytes", copy_each_way, false}, {"dma-buf", export_dma_buf, false}}};
