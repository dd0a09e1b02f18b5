// The way of a stream's small operations: from the C function straight into an open batch. False or
// null means only that the slow path must decide.
#pragma once

#include "api/boundary.h"
#include "protocol/batch.h"

namespace transom::api {

[[gnu::always_inline]] inline Batch* find_open_batch(shmem_ctx_t ctx, int pe) {
  const ContextSlot& slot = slot_for(id_of(ctx));
  const auto rank = static_cast<unsigned>(pe);
  return slot.id == id_of(ctx) && rank < slot.batch_pes ? slot.open_batches[rank] : nullptr;
}

// Finds the address of `size` symmetric bytes, if the batch may carry an operation on them.
[[gnu::always_inline]] inline bool find_address(
    const Batch& batch, const void* pointer, size_t size, Address& address,
    const MappedLimits& limits = mapped_table.for_values) {
  address = {SegmentId::heap, reinterpret_cast<uintptr_t>(pointer) - mapped_table.heap_base};
  size_t end = limits.heap.load(std::memory_order_relaxed);
  if (address.offset >= end) [[unlikely]] {
    address = {SegmentId::first_static,
               reinterpret_cast<uintptr_t>(pointer) - mapped_table.statics_base};
    end = limits.statics.load(std::memory_order_relaxed);
    if (address.offset >= end || !batch.takes_globals) return false;
  }
  return size <= end - address.offset;
}

// After an append that has returned false.
void continue_batch(const char* call, shmem_ctx_t ctx, int pe) noexcept;

}  // namespace transom::api
