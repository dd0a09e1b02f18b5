// The symmetric heap. A size of 0 or a null block involves no other PE.
#include <shmemx.h>

#include <bit>

#include "api/arguments.h"
#include "api/boundary.h"
#include "base/error.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

constexpr size_t any_type = alignof(std::max_align_t);

void* allocate(const char* call, size_t size, size_t alignment, bool zeroed = false,
               SegmentId segment = SegmentId::heap) noexcept {
  return guarded(call, [&](Runtime& runtime) -> void* {
    const ProfiledCall profiled(CallKind::collective);
    if (size == 0) return nullptr;
    if (!std::has_single_bit(alignment)) {
      fail("the alignment is ", alignment, "; it must be a power of two");
    }
    return runtime.heap(segment).allocate(size, alignment, zeroed);
  });
}

// The heap of a block that is about to go.
Heap& heap_when_unused(Runtime& runtime, void* block) {
  Heap& heap = runtime.heap_of(block);
  runtime.requests().finish_with(heap.block_at(block));
  return heap;
}

void release(const char* call, void* block) noexcept {
  guarded(call, [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    if (block != nullptr) heap_when_unused(runtime, block).release(block);
  });
}

void* reallocate(const char* call, void* block, size_t size) noexcept {
  if (block == nullptr) return allocate(call, size, any_type);
  if (size == 0) {
    release(call, block);
    return nullptr;
  }
  return guarded(call, [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    return heap_when_unused(runtime, block).reallocate(block, size);
  });
}

}  // namespace
}  // namespace transom::api

void* pshmem_malloc(size_t size) {
  note_caller();
  return allocate("shmem_malloc", size, any_type);
}
TRANSOM_ALIAS(shmem_malloc);

// Both standard hints mark contended words, so such a block gets its own cache lines. Unknown bits
// may be another library's hints, and are ignored. SHMEMX_MALLOC_CUDA is ignored among unknown
// bits, since a complement such as ~SHMEM_MALLOC_ATOMICS_REMOTE sets it too.
void* pshmem_malloc_with_hints(size_t size, long hints) {
  note_caller();
  constexpr const char* call = "shmem_malloc_with_hints";
  constexpr long standard = SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE;
  if ((hints & ~standard) == SHMEMX_MALLOC_CUDA) {
    return allocate(call, size, any_type, false, SegmentId::gpu);
  }
  if ((hints & standard) == 0 || size == 0) return allocate(call, size, any_type);
  return guarded(call, [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    Heap& heap = runtime.heap(SegmentId::heap);
    // A table gains by batches, which need the CPU. A counter is fetched from, one call at a time,
    // and the NIC answers that sooner than a PE that computes.
    const bool is_counter = hints == SHMEM_MALLOC_ATOMICS_REMOTE && size <= cache_line;
    return is_counter ? heap.allocate_counters(size) : heap.allocate_lines(size);
  });
}
TRANSOM_ALIAS(shmem_malloc_with_hints);

void* pshmem_calloc(size_t count, size_t size) {
  note_caller();
  size_t total = 0;
  if (__builtin_mul_overflow(count, size, &total)) total = SIZE_MAX;
  return allocate("shmem_calloc", total, any_type, true);
}
TRANSOM_ALIAS(shmem_calloc);

void* pshmem_align(size_t alignment, size_t size) {
  note_caller();
  return allocate("shmem_align", size, alignment);
}
TRANSOM_ALIAS(shmem_align);

void* pshmem_realloc(void* ptr, size_t size) {
  note_caller();
  return reallocate("shmem_realloc", ptr, size);
}
TRANSOM_ALIAS(shmem_realloc);

void pshmem_free(void* ptr) {
  note_caller();
  release("shmem_free", ptr);
}
TRANSOM_ALIAS(shmem_free);

void* pshmalloc(size_t size) {
  note_caller();
  return allocate("shmalloc", size, any_type);
}
TRANSOM_ALIAS(shmalloc);

void* pshmemalign(size_t alignment, size_t size) {
  note_caller();
  return allocate("shmemalign", size, alignment);
}
TRANSOM_ALIAS(shmemalign);

void* pshrealloc(void* ptr, size_t size) {
  note_caller();
  return reallocate("shrealloc", ptr, size);
}
TRANSOM_ALIAS(shrealloc);

void pshfree(void* ptr) {
  note_caller();
  release("shfree", ptr);
}
TRANSOM_ALIAS(shfree);
