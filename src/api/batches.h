// In a long run of small operations, the C function appends each one straight to an open batch.
// False or null means only that the slow path must decide.
#pragma once

#include "api/boundary.h"
#include "protocol/batch.h"
#include "rma/open_batches.h"

namespace transom::api {

// A function looks for the PE's own batch first. Only without one does it call itself with
// Via::relay, so an append in a job without relays pays nothing for them.
enum class Via : bool { peer, relay };

template <Via via>
class OpenBatch {
 public:
  [[gnu::always_inline]] OpenBatch(shmem_ctx_t ctx, int pe) {
    const ContextSlot& slot = slot_for(id_of(ctx));
    const auto rank = static_cast<unsigned>(pe);
    if (slot.id != id_of(ctx) || rank >= slot.batch_pes) return;
    if constexpr (via == Via::peer) {
      batch_ = slot.open_batches[rank];
    } else if (slot.relayed_batches != nullptr) {
      relayed_ = &slot.relayed_batches[rank];
      if (relayed_->open_batch != nullptr) batch_ = *relayed_->open_batch;
    }
  }

  explicit operator bool() const { return batch_ != nullptr; }
  Batch* operator->() const { return batch_; }

  // Finds the address of `size` symmetric bytes, if the batch may carry an operation on them.
  [[gnu::always_inline]] bool find(const void* pointer, size_t size, Address& address,
                                   const MappedLimits& limits = mapped_table.for_values) const {
    address = {SegmentId::heap, reinterpret_cast<uintptr_t>(pointer) - mapped_table.heap_base};
    size_t end = limits.heap.load(std::memory_order_relaxed);
    if (address.offset >= end) [[unlikely]] {
      address = {SegmentId::first_static,
                 reinterpret_cast<uintptr_t>(pointer) - mapped_table.statics_base};
      end = limits.statics.load(std::memory_order_relaxed);
      const bool takes_globals = via == Via::peer ? batch_->takes_globals : relayed_->takes_globals;
      if (address.offset >= end || !takes_globals) return false;
    }
    if (size > end - address.offset) return false;
    if (via == Via::relay) address = relayed::address(address, uint64_t{relayed_->high_bias} << 16);
    return true;
  }

 private:
  Batch* batch_ = nullptr;
  const RelayedBatch* relayed_ = nullptr;
};

// After an append that has returned false.
void continue_batch(const char* call, shmem_ctx_t ctx, int pe) noexcept;

}  // namespace transom::api
