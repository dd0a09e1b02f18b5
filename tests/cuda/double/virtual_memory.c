/* Reservations, and the handles that are mapped into them. A handle is a memfd, so processes share
 * it; a label follows its contents. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "state.h"

struct label {
  size_t size;
  int device;
  int shareable;
  int rdma;
  int first_visible; /* to its maker */
};

enum { most_handles = 1024 };

static struct handle {
  struct label label; /* a size of 0 marks a free entry */
  int file;
  bool imported;
} handles[most_handles];

static CUmemGenericAllocationHandle add_handle(struct handle handle) {
  size_t at = 1;
  while (at < most_handles && handles[at].label.size != 0) ++at;
  REQUIRE(at < most_handles, "handles are not released");
  handles[at] = handle;
  ++objects;
  return at;
}

static struct handle* find_handle(const char* function, CUmemGenericAllocationHandle handle) {
  if (handle >= most_handles || handles[handle].label.size == 0) breach(function, "a bad handle");
  return &handles[handle];
}

static void check_location(const char* function, CUmemLocation location) {
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE || location.id < 0 || location.id >= gpus) {
    breach(function, "the location is no GPU");
  }
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp* prop,
                                       CUmemAllocationGranularity_flags option) {
  ENTER();
  (void)option;
  if (lacks("virtual-memory")) return CUDA_ERROR_NOT_SUPPORTED;
  check_location(__func__, prop->location);
  *granularity = gpu_page;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* ptr, size_t size, size_t alignment, CUdeviceptr addr,
                             unsigned long long flags) {
  ENTER();
  if (lacks("virtual-memory")) return CUDA_ERROR_NOT_SUPPORTED;
  REQUIRE(size > 0 && size % page == 0 && addr % page == 0, "it takes whole pages");
  REQUIRE((alignment & (alignment - 1)) == 0 && flags == 0, "a bad alignment or flags");
  *ptr = number_of(map_pages(size, alignment > gpu_page ? alignment : gpu_page, PROT_NONE));
  char* bytes = map_pages(size, page, PROT_NONE);
  add_range((struct range){.kind = reserved, .address = *ptr, .size = size, .bytes = bytes});
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr ptr, size_t size) {
  ENTER();
  struct range* range = overlapping(reserved, ptr, 1);
  REQUIRE(range != NULL && range->address == ptr && range->size == size, "that is no reservation");
  REQUIRE(overlapping(mapped, ptr, size) == NULL, "it still has mappings");
  munmap(pointer_to(ptr), size);
  munmap(range->bytes, size);
  remove_range(__func__, range);
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* prop, unsigned long long flags) {
  ENTER();
  if (has_fault) return CUDA_ERROR_ILLEGAL_ADDRESS;
  REQUIRE(size > 0 && size % gpu_page == 0, "the size is not a multiple of the granularity");
  REQUIRE(prop->type == CU_MEM_ALLOCATION_TYPE_PINNED && flags == 0, "a bad type or flags");
  check_location(__func__, prop->location);
  const struct label label = {
      size, prop->location.id,
      (prop->requestedHandleTypes & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) != 0,
      prop->allocFlags.gpuDirectRDMACapable, first_visible};
  if ((label.shareable && lacks("descriptors")) || (label.rdma && lacks("rdma"))) {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  if (!has_room(size)) return CUDA_ERROR_OUT_OF_MEMORY;
  const int file = memfd_create("cuda-double", MFD_CLOEXEC);
  REQUIRE(pwrite(file, &label, sizeof label, (off_t)size) == sizeof label, "no memfd can be had");
  *handle = add_handle((struct handle){label, file, false});
  return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  ENTER();
  struct handle* entry = find_handle(__func__, handle);
  close(entry->file);
  entry->label.size = 0;
  --objects;
  return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void* shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType handleType,
                                      unsigned long long flags) {
  ENTER();
  const struct handle* entry = find_handle(__func__, handle);
  REQUIRE(handleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0, "a bad type");
  REQUIRE(entry->label.shareable, "cuMemCreate did not request that type of handle");
  *(int*)shareableHandle = fcntl(entry->file, F_DUPFD_CLOEXEC, 0);
  return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* osHandle,
                                        CUmemAllocationHandleType shHandleType) {
  ENTER();
  REQUIRE(shHandleType == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, "a bad type");
  const int file = (int)number_of(osHandle);
  struct stat status;
  struct label label;
  REQUIRE(fstat(file, &status) == 0 && status.st_size % gpu_page == sizeof label &&
              pread(file, &label, sizeof label, status.st_size - (off_t)sizeof label) > 0,
          "that is no exported descriptor");
  label.device += label.first_visible - first_visible;
  if (label.device < 0 || label.device >= gpus) return CUDA_ERROR_NOT_SUPPORTED;
  *handle = add_handle((struct handle){label, fcntl(file, F_DUPFD_CLOEXEC, 0), true});
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr ptr, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  wait_for_kernels(__func__);
  ENTER();
  const struct handle* entry = find_handle(__func__, handle);
  spare_capture(__func__);
  const struct range* room = overlapping(reserved, ptr, 1);
  REQUIRE(room != NULL && ptr + size <= room->address + room->size, "the range is not reserved");
  REQUIRE(ptr % gpu_page == 0 && offset == 0 && flags == 0, "a bad address, offset or flags");
  REQUIRE(size == entry->label.size, "the size is not the handle's");
  REQUIRE(overlapping(mapped, ptr, size) == NULL, "the range is mapped already");
  char* bytes = mmap(room->bytes + (ptr - room->address), size, PROT_READ | PROT_WRITE,
                     MAP_SHARED | MAP_FIXED, entry->file, 0);
  REQUIRE(bytes != MAP_FAILED, "the host cannot map it");
  add_range((struct range){.kind = mapped,
                           .address = ptr,
                           .size = size,
                           .bytes = bytes,
                           .device = entry->label.device,
                           .rdma = entry->label.rdma,
                           .foreign = entry->imported});
  return CUDA_SUCCESS;
}

static struct range* whole_mapping(const char* function, CUdeviceptr start, CUdeviceptr end) {
  struct range* range = overlapping(mapped, start, 1);
  if (range == NULL || range->address != start || range->size > end - start) {
    breach(function, "the range is not made of whole mappings");
  }
  return range;
}

CUresult cuMemUnmap(CUdeviceptr ptr, size_t size) {
  wait_for_kernels(__func__);
  ENTER();
  for (CUdeviceptr at = ptr; at < ptr + size;) {
    struct range* range = whole_mapping(__func__, at, ptr + size);
    at += range->size;
    REQUIRE(mmap(range->bytes, range->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                 0) != MAP_FAILED,
            "the host cannot unmap it");
    remove_range(__func__, range);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr ptr, size_t size, const CUmemAccessDesc* desc, size_t count) {
  ENTER();
  for (CUdeviceptr at = ptr; at < ptr + size;) {
    struct range* range = whole_mapping(__func__, at, ptr + size);
    at += range->size;
    for (const CUmemAccessDesc* each = desc; each < desc + count; ++each) {
      check_location(__func__, each->location);
      REQUIRE(each->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE,
              "the double knows no other access");
      if (each->location.id != range->device && lacks("peer-access")) {
        return CUDA_ERROR_INVALID_DEVICE;
      }
      range->access |= 1U << each->location.id;
    }
  }
  return CUDA_SUCCESS;
}
