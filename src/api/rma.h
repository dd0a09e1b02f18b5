// Puts and gets. The mapped route is inlined into each generated function. Other routes and errors
// are tail calls whose arguments fit in registers, so that no stack frame is needed.
#pragma once

#include <bit>

#include "api/boundary.h"
#include "api/word.h"
#include "base/bytes.h"
#include "base/mode.h"
#include "rma/inline_put.h"

namespace transom::api {

// The slow path: any route, with every check.
void put_bytes(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t count,
               size_t width, int pe, Mode mode) noexcept;
void get_bytes(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t count,
               size_t width, int pe, Mode mode) noexcept;

// `from` is host memory.
[[gnu::always_inline]] inline bool put_inline(const char* call, shmem_ctx_t ctx, void* dest,
                                              const void* from, size_t size, int pe) {
  const ContextSlot& slot = slot_for(id_of(ctx));
  const auto rank = static_cast<unsigned>(pe);
  if (slot.id != id_of(ctx) || rank >= slot.inline_pes) return false;
  current_call = call;
  return slot.inline_puts[rank].load(std::memory_order_relaxed)->put(dest, from, size);
}

template <size_t width, Mode mode>
[[gnu::noinline]] void call_put_bytes(void* dest, const void* source, size_t count, int pe,
                                      shmem_ctx_t ctx, const char* call) noexcept {
  put_bytes(call, ctx, dest, source, count, width, pe, mode);
}

template <size_t width, Mode mode>
[[gnu::noinline]] void put_unmapped(void* dest, const void* source, size_t count, int pe,
                                    shmem_ctx_t ctx, const char* call) noexcept {
  if (count > SIZE_MAX / width || source == nullptr ||
      mapped_table.gpu_in_use.load(std::memory_order_relaxed) ||
      !put_inline(call, ctx, dest, source, count * width, pe)) {
    call_put_bytes<width, mode>(dest, source, count, pe, ctx, call);
  }
}

template <size_t width, Mode mode>
[[gnu::noinline]] void get_unmapped(void* dest, const void* source, size_t count, int pe,
                                    shmem_ctx_t ctx, const char* call) noexcept {
  get_bytes(call, ctx, dest, source, count, width, pe, mode);
}

template <class Word>
[[gnu::noinline]] void put_value_unmapped(void* dest, Word word, int pe, shmem_ctx_t ctx,
                                          const char* call) noexcept {
  if (put_inline(call, ctx, dest, &word, sizeof word, pe)) return;
  put_bytes(call, ctx, dest, &word, 1, sizeof word, pe, Mode::blocking);
}

template <class Type>
[[gnu::noinline]] Type get_value_unmapped(const void* source, int pe, shmem_ctx_t ctx,
                                          const char* call) noexcept {
  Type value{};
  get_bytes(call, ctx, &value, source, 1, sizeof value, pe, Mode::blocking);
  return value;
}

template <size_t width, Mode mode>
[[gnu::always_inline]] inline void put(const char* call, shmem_ctx_t ctx, void* dest,
                                       const void* source, size_t count, int pe) {
  std::byte* there = nullptr;
  if (count <= SIZE_MAX / width && source != nullptr &&
      find_mapped(id_of(ctx), dest, count * width, pe, there, mapped_table.for_buffers))
      [[likely]] {
    return store_bytes(there, source, count * width);
  }
  put_unmapped<width, mode>(dest, source, count, pe, ctx, call);
}

template <size_t width, Mode mode>
[[gnu::always_inline]] inline void get(const char* call, shmem_ctx_t ctx, void* dest,
                                       const void* source, size_t count, int pe) {
  std::byte* there = nullptr;
  if (count <= SIZE_MAX / width && dest != nullptr &&
      find_mapped(id_of(ctx), source, count * width, pe, there, mapped_table.for_buffers))
      [[likely]] {
    return load_bytes(dest, there, count * width);
  }
  get_unmapped<width, mode>(dest, source, count, pe, ctx, call);
}

template <class Type>
[[gnu::always_inline]] inline void put_value(const char* call, shmem_ctx_t ctx, Type* dest,
                                             Type value, int pe) {
  const auto word = std::bit_cast<WordOf<Type>>(value);
  std::byte* there = nullptr;
  if (find_mapped(id_of(ctx), dest, sizeof word, pe, there)) [[likely]] {
    return store_bytes(there, &word, sizeof word);
  }
  put_value_unmapped(dest, word, pe, ctx, call);
}

template <class Type>
[[gnu::always_inline]] inline Type get_value(const char* call, shmem_ctx_t ctx, const Type* source,
                                             int pe) {
  std::byte* there = nullptr;
  if (find_mapped(id_of(ctx), source, sizeof(Type), pe, there)) [[likely]] {
    Type value{};
    load_bytes(&value, there, sizeof value);
    return value;
  }
  return get_value_unmapped<Type>(source, pe, ctx, call);
}

// `dest`, `source` and `block` are in elements, as the program passed them. `width` is in bytes.
struct Strides {
  ptrdiff_t dest;
  ptrdiff_t source;
  size_t block;
  size_t count;
  size_t width;
};

void put_blocks(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                const Strides& strides, int pe) noexcept;
void get_blocks(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                const Strides& strides, int pe) noexcept;

}  // namespace transom::api
