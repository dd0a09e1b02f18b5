// Puts and gets between Fortran arrays, either of which may be a section with gaps.
#pragma once

#include "api/rma.h"
#include "fortran/array.h"

namespace transom::fortran {

enum class Direction : uint8_t { put, get };

// Any shapes, with every check. The caller has been noted.
void transfer(Direction direction, Mode mode, const char* call, shmem_ctx_t ctx, const Array& dest,
              const Array& source, size_t count, size_t width, int pe) noexcept;

// Whether the array plainly has `size` bytes side by side.
[[gnu::always_inline]] inline bool is_buffer(const Array& array, size_t size) {
  if (array.rank == 0) return true;
  auto run = static_cast<ptrdiff_t>(array.width);
  for (int i = 0; i < array.rank; ++i) {
    if (array.dimensions[i].stride != run) return false;
    run *= array.dimensions[i].extent;
  }
  return static_cast<ptrdiff_t>(size) <= run && array.base != nullptr;
}

[[gnu::always_inline]] inline bool are_buffers(const Array& dest, const Array& source, size_t count,
                                               size_t width) {
  ptrdiff_t size = 0;
  return !__builtin_mul_overflow(count, width, &size) && is_buffer(dest, count * width) &&
         is_buffer(source, count * width);
}

// These two must be inlined into the entry point, whose return address they take.
template <Mode mode>
[[gnu::always_inline]] inline void put_array(const char* call, shmem_ctx_t ctx, const Array* dest,
                                             const Array* source, size_t count, size_t width,
                                             int pe) {
  if (are_buffers(*dest, *source, count, width)) [[likely]] {
    return api::put<1, mode>(call, ctx, dest->base, source->base, count * width, pe);
  }
  api::note_caller();
  transfer(Direction::put, mode, call, ctx, *dest, *source, count, width, pe);
}

template <Mode mode>
[[gnu::always_inline]] inline void get_array(const char* call, shmem_ctx_t ctx, const Array* dest,
                                             const Array* source, size_t count, size_t width,
                                             int pe) {
  if (are_buffers(*dest, *source, count, width)) [[likely]] {
    return api::get<1, mode>(call, ctx, dest->base, source->base, count * width, pe);
  }
  api::note_caller();
  transfer(Direction::get, mode, call, ctx, *dest, *source, count, width, pe);
}

}  // namespace transom::fortran
