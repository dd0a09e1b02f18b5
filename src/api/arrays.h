// Checks of a collective's arrays, which may be symmetric or private.
#pragma once

#include "api/arguments.h"
#include "collective/group.h"

namespace transom::api {

// The address of `size` bytes, which must not be 0. Throws if they start in symmetric memory and
// end outside it, and for GPU memory that is not symmetric.
Address check_array(Runtime& runtime, const Group& group, const char* name, const void* pointer,
                    size_t size, Use access);

// The two steps of that for a private array. Only the first may call the GPU's driver.
bool is_private_array(Runtime& runtime, const char* name, const void* pointer);
Address check_private_array(Runtime& runtime, const char* name, const void* pointer, size_t size);

// check_array(), with the common cases inline: a few nanoseconds show in a small collective.
[[gnu::always_inline]] inline Address array_at(Runtime& runtime, const Group& group,
                                               const char* name, const void* pointer, size_t size,
                                               Use access) {
  const auto within = [&](uintptr_t offset, const std::atomic<size_t>& limit) {
    const size_t end = limit.load(std::memory_order_relaxed);
    return offset < end && size <= end - offset;
  };
  const auto place = reinterpret_cast<uintptr_t>(pointer);
  if (const uintptr_t offset = place - mapped_table.heap_base;
      within(offset, mapped_table.for_values.heap)) [[likely]] {
    return {SegmentId::heap, offset};
  }
  if (const uintptr_t offset = place - mapped_table.statics_base;
      within(offset, mapped_table.for_values.statics) && group.other_executable() == group.pe()) {
    return {SegmentId::first_static, offset};
  }
  return check_array(runtime, group, name, pointer, size, access);
}

// The members of a collective on the GPU reach each other's arrays, so none may be private.
void check_beside_gpu(Address dest, Address source);

// For TRANSOM_CHECK. Returns `start`, behind a round in which one member points out a private
// array, once for each line of the program.
Requests::Start with_portability_check(Runtime& runtime, const Group& group, const void* dest,
                                       const void* source, Requests::Start start);

}  // namespace transom::api
