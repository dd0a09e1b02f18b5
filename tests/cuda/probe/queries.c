/* Checks 1 and 2: what the driver says of a GPU, and of a pointer. */
#include <stdlib.h>

#include "probe.h"

static void describe_gpu(void) {
  open_gpu();
  char name[128] = "";
  int version = 0;
  size_t size = 0;
  CUDA(cuDeviceGetName, name, sizeof name - 1, device);
  CUDA(cuDeviceTotalMem, &size, device);
  CUDA(cuDriverGetVersion, &version);
  note("%s, %zu MiB, driver for CUDA %d.%d", name, size / MiB, version / 1000, version % 1000 / 10);

  const int virtual_memory = attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
  const int exports = attribute(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
  expect(virtual_memory != 0, "virtual memory %d", virtual_memory);
  expect(exports != 0, "descriptors %d", exports);
  note("GPUDirect %d, with virtual memory %d, dma-buf %d",
       attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED),
       attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED),
       attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED));

  const int ordering = attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING);
  const int flushes = attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS);
  const bool can_flush = (flushes & CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST) != 0;
  expect(ordering >= CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER || can_flush,
         "ordering of a NIC's writes %d (100: for the owner, 200: for all), flush options %d",
         ordering, flushes);
  if (can_flush) {
    const double start = now();
    const CUresult result =
        DRIVER(cuFlushGPUDirectRDMAWrites)(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                           CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES);
    const double seconds = now() - start;
    expect(result == CUDA_SUCCESS, "a flush for all: %s in %.1f us", explain(result),
           seconds * 1e6);
  }

  const CUmemAllocationProp properties = piece_properties();
  size_t page = 0;
  CUDA(cuMemGetAllocationGranularity, &page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  expect(page != 0 && piece_size % page == 0, "pages of %zu KiB", page / KiB);
}

const struct check attributes_check = {
    "the GPU has virtual memory and exports it, its pages divide 2 MiB, and it orders or flushes a "
    "NIC's writes",
    {{"GPU 0", describe_gpu, false}}};

struct answer {
  CUresult result;
  unsigned type;
  unsigned managed;
};

static struct answer ask(__typeof__(&cuPointerGetAttributes) query, const void* pointer) {
  CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                     CU_POINTER_ATTRIBUTE_IS_MANAGED};
  struct answer answer = {0};
  void* places[] = {&answer.type, &answer.managed};
  answer.result = query(2, questions, places, number_of(pointer));
  return answer;
}

static void classify(const char* name, const void* pointer, bool on_gpu) {
  enum { repeats = 2000 };
  CUDA(cuCtxSetCurrent, NULL);
  __typeof__(&cuPointerGetAttributes) query = DRIVER(cuPointerGetAttributes);
  const struct answer answer = ask(query, pointer);
  const double start = now();
  for (int i = 0; i < repeats; ++i) ask(query, pointer);
  const double seconds = (now() - start) / repeats;
  if (answer.result != CUDA_SUCCESS) {
    expect(false, "%s: %s", name, explain(answer.result));
  } else {
    expect((answer.type == CU_MEMORYTYPE_DEVICE || answer.managed != 0) == on_gpu,
           "%s: type %u, managed %u, %.0f ns", name, answer.type, answer.managed, seconds * 1e9);
  }
  CUDA(cuCtxSetCurrent, context);
}

static void export_piece(int socket) {
  open_gpu();
  int descriptor = -1;
  commit(reserve(piece_size), &descriptor);
  tell(socket, descriptor);
  hear(socket);
}

static void classify_each_kind(void) {
  const struct peer neighbour = start_peer(export_piece);
  open_gpu();
  char* small = calloc(1, 64);
  classify("stack", &neighbour, false);
  classify("malloc", small, false);
  free(small);
  classify("pinned", pinned_block(64), false);
  classify("cuMemAlloc", gpu_block(64) + 8, true);
  CUdeviceptr block = 0;
  CUDA(cuMemAllocManaged, &block, 64, CU_MEM_ATTACH_GLOBAL);
  classify("small managed block", pointer_to(block) + 8, true);
  classify("our heap", new_piece() + 8, true);
  char* theirs = reserve(piece_size);
  attach(theirs, hear(neighbour.socket));
  classify("a neighbour's heap", theirs + 8, true);
  end_peer(neighbour);
  CUDA(cuMemAllocAsync, &block, 64, stream);
  CUDA(cuStreamSynchronize, stream);
  classify("pool", pointer_to(block) + 8, true);
}

static void ask_for_context_early(void) {
  CUcontext unused = NULL;
  const CUresult result = DRIVER(cuCtxGetCurrent)(&unused);
  expect(result == CUDA_ERROR_NOT_INITIALIZED, "%s", explain(result));
}

static void ask_about_pointer_early(void) {
  const int local = 0;
  note("%s", explain(ask(DRIVER(cuPointerGetAttributes), &local).result));
}

static void ask_before_any_context(void) {
  const int local = 0;
  CUDA(cuInit, 0);
  const struct answer answer = ask(DRIVER(cuPointerGetAttributes), &local);
  expect(answer.result == CUDA_SUCCESS && answer.type != CU_MEMORYTYPE_DEVICE, "stack: %s, type %u",
         explain(answer.result), answer.type);
}

const struct check pointers_check = {
    "cuPointerGetAttributes tells GPU memory from the host's with no current context, and "
    "cuCtxGetCurrent tells whether the driver has started",
    {{"cuCtxGetCurrent before cuInit", ask_for_context_early, false},
     {"cuPointerGetAttributes before cuInit", ask_about_pointer_early, true},
     {"before any context", ask_before_any_context, false},
     {"no current context", classify_each_kind, false}}};
