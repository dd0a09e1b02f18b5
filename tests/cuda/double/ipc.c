/* The older way to share memory. It takes only blocks of cuMemAlloc, and reaches past
 * CUDA_VISIBLE_DEVICES. An exported block is a memfd, on which each importer holds a lock. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "state.h"

struct exported {
  pid_t process;
  int file;
  int device; /* among the machine's */
  size_t size;
};

static char* map_file(char* place, size_t size, int file) {
  char* bytes = mmap(place, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);
  REQUIRE(bytes != MAP_FAILED, "the host cannot map it");
  return bytes;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* pHandle, CUdeviceptr dptr) {
  ENTER_CONTEXT();
  struct range* range = overlapping(allocated, dptr, 1);
  if (range == NULL || range->foreign) return CUDA_ERROR_INVALID_VALUE;
  REQUIRE(range->address == dptr, "no allocation starts there");
  if (range->file == 0) {
    range->file = memfd_create("cuda-ipc", MFD_CLOEXEC);
    REQUIRE(write(range->file, range->bytes, range->size) == (ssize_t)range->size,
            "no memfd can be had");
    map_file(range->bytes, range->size, range->file);
  }
  const struct exported block = {getpid(), range->file, first_visible + range->device, range->size};
  memset(pHandle, 0, sizeof *pHandle);
  memcpy(pHandle, &block, sizeof block);
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* pdptr, CUipcMemHandle handle, unsigned int Flags) {
  ENTER_CONTEXT();
  spare_capture(__func__);
  REQUIRE(Flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, "bad flags");
  struct exported block;
  memcpy(&block, &handle, sizeof block);
  const int ours = current_context(__func__)->device, theirs = block.device - first_visible;
  if (block.process == getpid()) return CUDA_ERROR_INVALID_CONTEXT;
  if ((theirs < 0 || theirs >= gpus) && lacks("hidden-gpus")) return CUDA_ERROR_INVALID_VALUE;
  if (theirs != ours && lacks("peer-access")) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/fd/%d", block.process, block.file);
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0 || flock(file, LOCK_SH) != 0) return CUDA_ERROR_INVALID_HANDLE;
  *pdptr = number_of(map_pages(block.size, page, PROT_NONE));
  add_range(
      (struct range){.kind = allocated,
                     .address = *pdptr,
                     .size = block.size,
                     .bytes = map_file(map_pages(block.size, page, PROT_NONE), block.size, file),
                     .device = ours,
                     .access = 1U << ours,
                     .foreign = true,
                     .file = file});
  return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr) {
  ENTER_CONTEXT();
  struct range* range = overlapping(allocated, dptr, 1);
  REQUIRE(range != NULL && range->foreign, "no handle is open there");
  return release(__func__, range, dptr);
}

void end_sharing(const char* function, const struct range* range) {
  if (range->file == 0) return;
  if (!range->foreign && flock(range->file, LOCK_EX | LOCK_NB) != 0) {
    breach(function, "another process has not closed its handle");
  }
  close(range->file);
}
