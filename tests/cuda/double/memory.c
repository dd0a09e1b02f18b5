/* The address space, plain allocations and pinned host memory. */
#include <stdlib.h>
#include <sys/mman.h>

#include "state.h"

enum { every_gpu = (1 << most_gpus) - 1, read_write = PROT_READ | PROT_WRITE };

static struct range* ranges;
static _Atomic uint64_t pointer_queries;

void add_range(struct range range) {
  range.next = ranges;
  ranges = malloc(sizeof range);
  REQUIRE(ranges != NULL, "the host has no memory");
  *ranges = range;
  ++objects;
  ++set_up_calls;
}

void remove_range(const char* function, struct range* range) {
  if (copy_pending(range->address, range->size)) breach(function, "a copy still uses the memory");
  struct range** link = &ranges;
  while (*link != range) link = &(*link)->next;
  *link = range->next;
  free(range);
  --objects;
  ++set_up_calls;
}

struct range* overlapping(enum kind kind, CUdeviceptr address, size_t size) {
  for (struct range* each = ranges; each != NULL; each = each->next) {
    if (each->kind == kind && overlap(each->address, each->size, address, size)) return each;
  }
  return NULL;
}

struct range* device_range(CUdeviceptr address) {
  struct range* found = overlapping(mapped, address, 1);
  if (found == NULL) found = overlapping(allocated, address, 1);
  return found != NULL ? found : overlapping(managed, address, 1);
}

struct range* pinned_range(CUdeviceptr address, size_t size) {
  struct range* found = overlapping(pinned, address, size);
  return found != NULL ? found : overlapping(allocated_pinned, address, size);
}

/* Only the mappings of one reservation join up. */
char* device_bytes(CUdeviceptr address, size_t size, unsigned access) {
  const struct range* first = device_range(address);
  const struct range* whole = overlapping(reserved, address, 1);
  if (whole == NULL) whole = first;
  if (first == NULL || address + size > whole->address + whole->size) return NULL;
  for (CUdeviceptr at = address; at < address + size;) {
    const struct range* part = device_range(at);
    if (part == NULL || (part->access & access) != access) return NULL;
    at = part->address + part->size;
  }
  return first->bytes + (address - first->address);
}

char* map_pages(size_t size, size_t alignment, int protection) {
  const size_t spare = alignment - page;
  char* start =
      mmap(NULL, size + spare, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(start != MAP_FAILED, "the host has no addresses left");
  const size_t lead = round_up(number_of(start), alignment) - number_of(start);
  if (lead > 0) munmap(start, lead);
  if (lead < spare) munmap(start + lead + size, spare - lead);
  return start + lead;
}

bool has_room(size_t size) {
  for (const struct range* each = ranges; each != NULL; each = each->next) {
    if ((each->kind == mapped || each->kind == allocated) && !each->foreign) size += each->size;
  }
  return size <= (size_t)setting("CUDA_DOUBLE_MEMORY", 1024) << 20;
}

static CUresult allocate(const char* function, enum kind kind, CUdeviceptr* address, size_t size) {
  const int device = current_context(function)->device;
  spare_capture(function);
  if (size == 0) breach(function, "the size is 0");
  size = round_up(size, page);
  if (!has_room(size)) return CUDA_ERROR_OUT_OF_MEMORY;
  char* bytes = map_pages(size, page, read_write);
  *address = number_of(kind == allocated ? map_pages(size, page, PROT_NONE) : bytes);
  const bool rdma = kind == allocated && !lacks("rdma");
  add_range(
      (struct range){kind, *address, size, bytes, device, every_gpu, rdma, false, 0, NULL, false});
  return CUDA_SUCCESS;
}

CUresult release(const char* function, struct range* range, CUdeviceptr address) {
  spare_capture(function);
  if (range == NULL || range->kind == mapped || range->address != address) {
    breach(function, "no allocation starts there");
  }
  end_sharing(function, range);
  if (range->kind == allocated) munmap(pointer_to(address), range->size);
  munmap(range->bytes, range->size);
  remove_range(function, range);
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* dptr, size_t bytesize) {
  ENTER_CONTEXT();
  return allocate(__func__, allocated, dptr, bytesize);
}

CUresult cuMemAllocManaged(CUdeviceptr* dptr, size_t bytesize, unsigned int flags) {
  ENTER_CONTEXT();
  REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, "bad flags");
  return allocate(__func__, managed, dptr, bytesize);
}

CUresult cuMemFree(CUdeviceptr dptr) {
  ENTER_CONTEXT();
  return release(__func__, device_range(dptr), dptr);
}

CUresult cuMemAllocHost(void** pp, size_t bytesize) {
  ENTER_CONTEXT();
  CUdeviceptr address = 0;
  const CUresult result = allocate(__func__, allocated_pinned, &address, bytesize);
  *pp = pointer_to(address);
  return result;
}

CUresult cuMemFreeHost(void* p) {
  ENTER_CONTEXT();
  return release(__func__, overlapping(allocated_pinned, number_of(p), 1), number_of(p));
}

/* Another thread may reset the context while such a call waits. */
#define ENTER_PINNING()                                                   \
  wait_for_kernels(__func__);                                             \
  ENTER();                                                                \
  if (is_current_context_reset()) return CUDA_ERROR_CONTEXT_IS_DESTROYED; \
  current_context(__func__);                                              \
  if (has_fault) return CUDA_ERROR_ILLEGAL_ADDRESS

CUresult cuMemHostRegister(void* p, size_t bytesize, unsigned int Flags) {
  ENTER_PINNING();
  spare_capture(__func__);
  const int device = current_context(__func__)->device;
  const CUdeviceptr address = number_of(p);
  if (pinned_range(address, bytesize) != NULL) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  const size_t lead = address % page;
  REQUIRE(bytesize > 0 && madvise((char*)p - lead, lead + bytesize, MADV_POPULATE_WRITE) == 0,
          "that is not writable host memory");
  const unsigned access = (Flags & CU_MEMHOSTREGISTER_PORTABLE) != 0 ? every_gpu : 1U << device;
  add_range(
      (struct range){pinned, address, bytesize, p, device, access, false, false, 0, NULL, false});
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void* p) {
  ENTER_PINNING();
  spare_capture(__func__);
  struct range* range = overlapping(pinned, number_of(p), 1);
  REQUIRE(range != NULL && range->bytes == p, "no registration starts there");
  const size_t lead = range->address % page;
  REQUIRE(msync(range->bytes - lead, lead + range->size, MS_ASYNC) == 0,
          "the memory was unmapped first");
  remove_range(__func__, range);
  return CUDA_SUCCESS;
}

uint64_t cuda_double_pointer_queries(void) { return pointer_queries; }

CUresult cuPointerGetAttributes(unsigned int numAttributes, CUpointer_attribute* attributes,
                                void** data, CUdeviceptr ptr) {
  ENTER();
  ++pointer_queries;
  if (has_fault) return CUDA_ERROR_ILLEGAL_ADDRESS;
  if (is_current_context_reset()) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  const struct range* range = device_range(ptr);
  const unsigned type = range != NULL                  ? CU_MEMORYTYPE_DEVICE
                        : pinned_range(ptr, 1) != NULL ? CU_MEMORYTYPE_HOST
                                                       : 0;
  for (unsigned i = 0; i < numAttributes; ++i) {
    unsigned* answer = data[i];
    switch (attributes[i]) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *answer = type; break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: *answer = range && range->kind == managed; break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int*)answer = range != NULL ? range->device : CU_DEVICE_INVALID;
        break;
      case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: *answer = range && range->is_synchronous; break;
      case CU_POINTER_ATTRIBUTE_CONTEXT:
        *(CUcontext*)data[i] = range && range->kind != mapped && !lacks("buffer-flag")
                                   ? primary_context(range->device)
                                   : NULL;
        break;
      default: breach(__func__, "the double does not know that attribute");
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute attribute, CUdeviceptr ptr) {
  ENTER_CONTEXT();
  spare_capture(__func__);
  struct range* range = device_range(ptr);
  REQUIRE(range != NULL && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
          "a bad pointer or attribute");
  if (range->kind == mapped || lacks("buffer-flag")) return CUDA_ERROR_NOT_SUPPORTED;
  range->is_synchronous = *(const unsigned*)value != 0;
  complete_default_stream(range->device);
  return CUDA_SUCCESS;
}
