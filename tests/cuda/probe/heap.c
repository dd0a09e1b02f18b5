/* Pieces of a GPU heap as src/cuda/range.cpp makes them, and host pages as host_windows.cpp does.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe.h"

static const CUmemAllocationHandleType by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

CUmemAllocationProp piece_properties(void) {
  CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = device;
  if (attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) != 0) {
    properties.requestedHandleTypes = by_descriptor;
  }
  properties.allocFlags.gpuDirectRDMACapable =
      attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) != 0;
  return properties;
}

char* reserve(size_t size) {
  CUdeviceptr base = 0;
  CUDA(cuMemAddressReserve, &base, size, piece_size, 0, 0);
  return pointer_to(base);
}

CUresult try_map(char* at, CUmemGenericAllocationHandle handle) {
  const CUmemAccessDesc access = {piece_properties().location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const CUresult result = DRIVER(cuMemMap)(number_of(at), piece_size, 0, handle, 0);
  if (result != CUDA_SUCCESS) return result;
  return DRIVER(cuMemSetAccess)(number_of(at), piece_size, &access, 1);
}

void commit(char* at, int* descriptor) {
  const CUmemAllocationProp properties = piece_properties();
  CUmemGenericAllocationHandle handle = 0;
  CUDA(cuMemCreate, &handle, piece_size, &properties, 0);
  must(try_map(at, handle), "cuMemMap or cuMemSetAccess of a new piece");
  if (descriptor != NULL) CUDA(cuMemExportToShareableHandle, descriptor, handle, by_descriptor, 0);
  CUDA(cuMemRelease, handle);
}

void attach(char* at, int descriptor) {
  CUmemGenericAllocationHandle handle = 0;
  CUDA(cuMemImportFromShareableHandle, &handle, (void*)(intptr_t)descriptor, by_descriptor);
  must(try_map(at, handle), "cuMemMap or cuMemSetAccess of an imported piece");
  CUDA(cuMemRelease, handle);
  close(descriptor);
}

char* new_piece(void) {
  char* piece = reserve(piece_size);
  commit(piece, NULL);
  return piece;
}

char* shared_pages(size_t size) {
  const int file = memfd_create("probe", MFD_CLOEXEC);
  void* pages = file >= 0 && ftruncate(file, (off_t)size) == 0
                    ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                    : MAP_FAILED;
  if (pages == MAP_FAILED) fail("cannot map a memfd of %zu bytes: %s", size, strerror(errno));
  close(file);
  return memset(pages, 0, size);
}

/* An old size of 0 maps shared pages again. */
char* alias_of(char* pages, size_t size) {
  void* alias = mremap(pages, 0, size, MREMAP_MAYMOVE);
  if (alias == MAP_FAILED) fail("mremap gives no alias of a memfd: %s", strerror(errno));
  madvise(alias, size, MADV_DONTFORK);
  return alias;
}
