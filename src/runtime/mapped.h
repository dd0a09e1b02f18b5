// The table that the mapped route reads, at a fixed address. It is empty before init, after
// finalize and in a forked child, so such calls take the slow path, which reports the error.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/bytes.h"
#include "memory/host_ranges.h"

namespace transom {

class Batch;
class Context;
class Team;
struct RelayedBatch;

// The value of a shmem_ctx_t: a slot's index, and above it a serial number, so that a handle that
// was destroyed never matches its slot again.
enum class ContextId : uintptr_t { invalid, standard };

inline constexpr size_t context_slots = 4096;

// Where one PE's segments start in this process; null for one that is not mapped.
struct PeerBases {
  std::byte* heap;
  std::byte* statics;
};

struct alignas(cache_line) ContextSlot {
  ContextId id;
  unsigned pes;            // 0 while the slot is free
  unsigned direct_pes;     // `pes`, or 0 so that each call's place is noted (api/profiled.h)
  const PeerBases* peers;  // by rank in the team
  Context* context;
  Team* team;
  pid_t owner;                 // with TRANSOM_CHECK, the thread of a private context; otherwise 0
  unsigned batch_pes;          // `pes`, or 0 if nothing may be appended to the context's batches
  Batch* const* open_batches;  // by rank in the team; null for one that is not open
  const RelayedBatch* relayed_batches;  // likewise; or null
};

// How many bytes of each segment the mapped route serves; 0 sends every call to the slow path.
// Relaxed: the program itself orders an allocation before another thread's use of the block.
struct MappedLimits {
  std::atomic<size_t> heap;
  std::atomic<size_t> statics;
};

struct MappedTable {
  uintptr_t heap_base;
  uintptr_t statics_base;
  MappedLimits for_values;
  MappedLimits for_buffers;  // 0 once a local buffer may be GPU memory
  // The addresses of the 64-bit words whose atomics the NIC may execute. Relaxed, as the limits.
  std::atomic<uintptr_t> nic_words;
  std::atomic<size_t> nic_words_size;
  bool program_cancels;         // the program imports pthread_cancel
  std::atomic<bool> recording;  // a profile is being taken, and is not paused
  std::array<ContextSlot, context_slots> slots;
};

[[gnu::visibility("hidden")]] extern constinit MappedTable mapped_table;

[[gnu::always_inline]] inline ContextSlot& slot_for(ContextId id) {
  return mapped_table.slots[static_cast<uintptr_t>(id) % context_slots];
}

// Whether no local buffer can be GPU memory.
[[gnu::always_inline]] inline bool all_buffers_are_served() {
  return mapped_table.for_buffers.statics.load(std::memory_order_relaxed) != 0;
}

// False means only that the slow path must decide.
[[gnu::always_inline]] inline bool is_known_host_memory(const void* local) {
  if (all_buffers_are_served()) [[likely]] {
    return true;
  }
  const MappedLimits& all = mapped_table.for_values;
  const auto address = reinterpret_cast<uintptr_t>(local);
  return address - mapped_table.heap_base < all.heap.load(std::memory_order_relaxed) ||
         address - mapped_table.statics_base < all.statics.load(std::memory_order_relaxed) ||
         own_stack.holds(local) || break_area.holds(local);
}

// The limits for an operation on that local buffer: where it may be GPU memory, they are 0.
[[gnu::always_inline]] inline const MappedLimits& limits_for(const void* local) {
  return is_known_host_memory(local) ? mapped_table.for_values : mapped_table.for_buffers;
}

// The default context's slot is never reused, so calls without a context skip the check.
[[gnu::always_inline]] inline bool holds_its_slot(ContextId id) {
  return (__builtin_constant_p(id) && id == ContextId::standard) || slot_for(id).id == id;
}

// Whether the context is valid, and its team has that PE.
[[gnu::always_inline]] inline bool is_member(ContextId id, int pe) {
  return holds_its_slot(id) && static_cast<unsigned>(pe) < slot_for(id).pes;
}

// The same, but false with a profile or the weakest ordering.
[[gnu::always_inline]] inline bool is_direct(ContextId id, int pe) {
  return holds_its_slot(id) && static_cast<unsigned>(pe) < slot_for(id).direct_pes;
}

// Finds a member's copy of `size` symmetric bytes. False means only that the slow path must decide.
[[gnu::always_inline]] inline bool find_in_member(
    ContextId id, const void* pointer, size_t size, int pe, std::byte*& there,
    const MappedLimits& limits = mapped_table.for_values) {
  const ContextSlot& slot = slot_for(id);
  const auto rank = static_cast<unsigned>(pe);
  std::byte* base = slot.peers[rank].heap;
  if (base == nullptr) [[unlikely]] {
    return false;  // if the heap is not mapped, no segment of that PE is
  }
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  uintptr_t offset = address - mapped_table.heap_base;
  size_t end = limits.heap.load(std::memory_order_relaxed);
  if (offset >= end) [[unlikely]] {
    offset = address - mapped_table.statics_base;
    end = limits.statics.load(std::memory_order_relaxed);
    base = slot.peers[rank].statics;
    if (offset >= end || base == nullptr) [[unlikely]] {
      return false;
    }
  }
  if (size > end - offset) [[unlikely]] {
    return false;
  }
  there = base + offset;
  return true;
}

// The same for any context and PE.
[[gnu::always_inline]] inline bool find_mapped(
    ContextId id, const void* pointer, size_t size, int pe, std::byte*& there,
    const MappedLimits& limits = mapped_table.for_values) {
  return is_member(id, pe) && find_in_member(id, pointer, size, pe, there, limits);
}

}  // namespace transom
