// Checks of what programs pass. Each throws with the argument's name, its value and the cure.
#pragma once

#include <shmem.h>

#include <cstddef>
#include <optional>

#include "api/boundary.h"
#include "api/profiled.h"
#include "base/error.h"
#include "runtime/runtime.h"

namespace transom::api {

enum class Use : uint8_t { read, write };

// Returns null for SHMEM_TEAM_INVALID. Throws for any other invalid handle.
Team* team_of(Runtime& runtime, shmem_team_t team);
shmem_team_t handle_of(Runtime& runtime, Team& team);

// Throws for an invalid handle, including SHMEM_CTX_INVALID.
const ContextSlot& context_of(shmem_ctx_t ctx);

// The world's number for the team's `pe`.
int checked_pe(const Team& team, int pe);

// Returns count * width. Throws on overflow.
inline size_t checked_size(size_t count, size_t width) {
  size_t size = 0;
  if (__builtin_mul_overflow(count, width, &size)) {
    fail(count, " elements of ", width,
         " bytes are more than memory holds; is the count negative?");
  }
  return size;
}

// The elements from the start of the first of `count` blocks to the end of the last, or nothing if
// that overflows. `stride` and `block` are in elements, and neither `block` nor `count` is 0.
std::optional<size_t> extent_of(size_t stride, size_t block, size_t count);
// The same in bytes, for a stride that a program has passed.
size_t checked_extent(const char* name, ptrdiff_t stride, size_t block, size_t count, size_t width);

void check_not_null(const char* name, const void* pointer, const char* object = "a buffer");

// For what the CPU reads or writes in place: throws for NULL, and for GPU memory.
void check_host_buffer(Runtime& runtime, const char* name, const void* pointer);

// For a symmetric word of an atomic, a wait or a lock: throws unless it is aligned host memory.
void check_word(Runtime& runtime, const char* name, const void* pointer, size_t width);

// Throws if `flags` has a bit outside `known`. `choices` names the known bits for the message.
void check_flags(const char* name, long flags, long known, const char* choices);

// The address of `size` symmetric bytes. `size` must not be 0.
Address symmetric(Runtime& runtime, const char* name, const void* pointer, size_t size, Use access);

// For the local buffer of a transfer, which need not be symmetric.
void check_local(Runtime& runtime, const char* name, const void* pointer, size_t size);

// Throws for a global variable when the world's `pe` runs another executable.
void check_reachable(Runtime& runtime, const char* name, Address address, int pe);

// guarded(), for calls that tell a PE that data has arrived. Flushes NIC writes for GPU kernels.
template <class Body>
auto receiving(const char* call, Body&& body) noexcept {
  return guarded(call, [&](Runtime& runtime) {
    if constexpr (std::is_void_v<decltype(body(runtime))>) {
      body(runtime);
      runtime.gpus().flush();
    } else {
      const auto result = body(runtime);
      runtime.gpus().flush();
      return result;
    }
  });
}

// The PE and context of a one-sided call.
class Target {
 public:
  Target(Runtime& runtime, shmem_ctx_t ctx, int pe);

  Context& context() const { return context_; }
  int pe() const { return pe_; }  // the world number

  // symmetric() and check_reachable().
  Address place(const char* name, const void* pointer, size_t size, Use access) const;

 private:
  Target(Runtime& runtime, const ContextSlot& slot, int pe);

  Runtime& runtime_;
  Context& context_;
  int pe_;
};

}  // namespace transom::api
