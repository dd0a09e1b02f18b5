// Puts and gets. A put tries three routes in turn, and a get likewise:
//
//   put_member    stores to mapped memory, and is inlined into each generated function
//   put_unmapped  appends to an open batch
//   put_slowly    calls put_bytes(), which checks the arguments and gives them to the Context
//
// Each is a tail call with its arguments in registers, so that no stack frame is needed. Under a
// profile or the weakest ordering, a call goes through put_diverted first.
#pragma once

#include <bit>

#include "api/batches.h"
#include "api/profiled.h"
#include "api/word.h"
#include "base/bytes.h"
#include "base/mode.h"

namespace transom::api {

// The slow path: any route, with every check.
void put_bytes(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t count,
               size_t width, int pe, Mode mode) noexcept;
void get_bytes(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t count,
               size_t width, int pe, Mode mode) noexcept;

template <size_t width, Mode mode>
[[gnu::noinline]] void put_slowly(void* dest, const void* source, size_t count, int pe,
                                  shmem_ctx_t ctx, const char* call) noexcept {
  // In a program that may use a GPU the inlined route takes no buffer, since it does not check
  // where that lies. One that is known to be host memory gets the mapped route here.
  std::byte* there = nullptr;
  if (!all_buffers_are_served() && count <= SIZE_MAX / width && source != nullptr &&
      find_mapped(id_of(ctx), dest, count * width, pe, there, limits_for(source))) {
    return store_bytes(there, source, count * width);
  }
  put_bytes(call, ctx, dest, source, count, width, pe, mode);
}

template <size_t width, Mode mode>
[[gnu::noinline]] void get_slowly(void* dest, const void* source, size_t count, int pe,
                                  shmem_ctx_t ctx, const char* call) noexcept {
  std::byte* there = nullptr;
  if (!all_buffers_are_served() && count <= SIZE_MAX / width && dest != nullptr &&
      find_mapped(id_of(ctx), source, count * width, pe, there, limits_for(dest))) {
    return load_bytes(dest, there, count * width);
  }
  get_bytes(call, ctx, dest, source, count, width, pe, mode);
}

template <size_t width, Mode mode, Via via = Via::peer>
[[gnu::noinline]] void put_unmapped(void* dest, const void* source, size_t count, int pe,
                                    shmem_ctx_t ctx, const char* call) noexcept {
  const OpenBatch<via> batch(ctx, pe);
  if (!batch && via == Via::peer)
    return put_unmapped<width, mode, Via::relay>(dest, source, count, pe, ctx, call);
  Address to{};
  if (!batch || !batch->takes_transfers || count - 1 >= small_payload / width ||
      source == nullptr || !batch.find(dest, count * width, to, limits_for(source))) {
    return put_slowly<width, mode>(dest, source, count, pe, ctx, call);
  }
  if (!batch->append_put(to, source, count * width)) continue_batch(call, ctx, pe);
}

template <size_t width, Mode mode, Via via = Via::peer>
[[gnu::noinline]] void get_unmapped(void* dest, const void* source, size_t count, int pe,
                                    shmem_ctx_t ctx, const char* call) noexcept {
  if (mode == Mode::blocking) return get_slowly<width, mode>(dest, source, count, pe, ctx, call);
  const OpenBatch<via> batch(ctx, pe);
  if (!batch && via == Via::peer)
    return get_unmapped<width, mode, Via::relay>(dest, source, count, pe, ctx, call);
  Address from{};
  if (!batch || !batch->takes_transfers || count - 1 >= Batch::max_appended_get / width ||
      dest == nullptr || !batch.find(source, count * width, from, limits_for(dest))) {
    return get_slowly<width, mode>(dest, source, count, pe, ctx, call);
  }
  if (!batch->append_get(dest, from, count * width)) continue_batch(call, ctx, pe);
}

template <class Word>
[[gnu::noinline]] void put_value_slowly(void* dest, Word word, int pe, shmem_ctx_t ctx,
                                        const char* call) noexcept {
  put_bytes(call, ctx, dest, &word, 1, sizeof word, pe, Mode::blocking);
}

template <Via via = Via::peer, class Word>
[[gnu::noinline]] void put_value_unmapped(void* dest, Word word, int pe, shmem_ctx_t ctx,
                                          const char* call) noexcept {
  const OpenBatch<via> batch(ctx, pe);
  if (!batch && via == Via::peer) return put_value_unmapped<Via::relay>(dest, word, pe, ctx, call);
  Address to{};
  if (!batch || !batch->takes_transfers || !batch.find(dest, sizeof word, to)) {
    return put_value_slowly(dest, word, pe, ctx, call);
  }
  if (!batch->append_put(to, &word, sizeof word)) continue_batch(call, ctx, pe);
}

template <class Type>
[[gnu::noinline]] Type get_value_unmapped(const void* source, int pe, shmem_ctx_t ctx,
                                          const char* call) noexcept {
  Type value{};
  get_bytes(call, ctx, &value, source, 1, sizeof value, pe, Mode::blocking);
  return value;
}

// In these four, `pe` is a member of the context's team.
template <size_t width, Mode mode>
[[gnu::always_inline]] inline void put_member(const char* call, shmem_ctx_t ctx, void* dest,
                                              const void* source, size_t count, int pe) {
  std::byte* there = nullptr;
  if (count <= SIZE_MAX / width && source != nullptr &&
      find_in_member(id_of(ctx), dest, count * width, pe, there, mapped_table.for_buffers))
      [[likely]] {
    return store_bytes(there, source, count * width);
  }
  put_unmapped<width, mode>(dest, source, count, pe, ctx, call);
}

template <size_t width, Mode mode>
[[gnu::always_inline]] inline void get_member(const char* call, shmem_ctx_t ctx, void* dest,
                                              const void* source, size_t count, int pe) {
  std::byte* there = nullptr;
  if (count <= SIZE_MAX / width && dest != nullptr &&
      find_in_member(id_of(ctx), source, count * width, pe, there, mapped_table.for_buffers))
      [[likely]] {
    return load_bytes(dest, there, count * width);
  }
  get_unmapped<width, mode>(dest, source, count, pe, ctx, call);
}

template <class Word>
[[gnu::always_inline]] inline void put_value_member(const char* call, shmem_ctx_t ctx, void* dest,
                                                    Word word, int pe) {
  std::byte* there = nullptr;
  if (find_in_member(id_of(ctx), dest, sizeof word, pe, there)) [[likely]] {
    return store_bytes(there, &word, sizeof word);
  }
  put_value_unmapped(dest, word, pe, ctx, call);
}

template <class Type>
[[gnu::always_inline]] inline Type get_value_member(const char* call, shmem_ctx_t ctx,
                                                    const Type* source, int pe) {
  std::byte* there = nullptr;
  if (find_in_member(id_of(ctx), source, sizeof(Type), pe, there)) [[likely]] {
    Type value{};
    load_bytes(&value, there, sizeof value);
    return value;
  }
  return get_value_unmapped<Type>(source, pe, ctx, call);
}

template <size_t width, Mode mode>
[[gnu::noinline]] void put_diverted(void* dest, const void* source, size_t count, int pe,
                                    shmem_ctx_t ctx, const char* call) noexcept {
  const ProfiledCall profiled(begin_transfer(call, CallKind::put, count * width, ctx, pe));
  put_member<width, mode>(call, ctx, dest, source, count, pe);
}

template <size_t width, Mode mode>
[[gnu::noinline]] void get_diverted(void* dest, const void* source, size_t count, int pe,
                                    shmem_ctx_t ctx, const char* call) noexcept {
  const CallKind kind = mode == Mode::blocking ? CallKind::get : CallKind::get_nbi;
  const ProfiledCall profiled(begin_transfer(call, kind, count * width, ctx, pe));
  get_member<width, mode>(call, ctx, dest, source, count, pe);
}

template <class Word>
[[gnu::noinline]] void put_value_diverted(void* dest, Word word, int pe, shmem_ctx_t ctx,
                                          const char* call) noexcept {
  const ProfiledCall profiled(begin_transfer(call, CallKind::put, sizeof word, ctx, pe));
  put_value_member(call, ctx, dest, word, pe);
}

template <class Type>
[[gnu::noinline]] Type get_value_diverted(const Type* source, int pe, shmem_ctx_t ctx,
                                          const char* call) noexcept {
  const ProfiledCall profiled(begin_transfer(call, CallKind::get, sizeof(Type), ctx, pe));
  return get_value_member(call, ctx, source, pe);
}

template <size_t width, Mode mode>
[[gnu::always_inline]] inline void put(const char* call, shmem_ctx_t ctx, void* dest,
                                       const void* source, size_t count, int pe) {
  if (diverts(ctx, pe)) [[unlikely]] {
    return put_diverted<width, mode>(dest, source, count, pe, ctx, call);
  }
  put_member<width, mode>(call, ctx, dest, source, count, pe);
}

template <size_t width, Mode mode>
[[gnu::always_inline]] inline void get(const char* call, shmem_ctx_t ctx, void* dest,
                                       const void* source, size_t count, int pe) {
  if (diverts(ctx, pe)) [[unlikely]] {
    return get_diverted<width, mode>(dest, source, count, pe, ctx, call);
  }
  get_member<width, mode>(call, ctx, dest, source, count, pe);
}

template <class Type>
[[gnu::always_inline]] inline void put_value(const char* call, shmem_ctx_t ctx, Type* dest,
                                             Type value, int pe) {
  const auto word = std::bit_cast<WordOf<Type>>(value);
  if (diverts(ctx, pe)) [[unlikely]] {
    return put_value_diverted(dest, word, pe, ctx, call);
  }
  put_value_member(call, ctx, dest, word, pe);
}

template <class Type>
[[gnu::always_inline]] inline Type get_value(const char* call, shmem_ctx_t ctx, const Type* source,
                                             int pe) {
  if (diverts(ctx, pe)) [[unlikely]] {
    return get_value_diverted(source, pe, ctx, call);
  }
  return get_value_member(call, ctx, source, pe);
}

// `dest`, `source` and `block` are in elements, as the program passed them. `width` is in bytes.
struct Strides {
  ptrdiff_t dest;
  ptrdiff_t source;
  size_t block;
  size_t count;
  size_t width;

  size_t bytes() const { return block * count * width; }
};

inline Recorder* begin_blocks(const char* call, CallKind kind, size_t bytes, shmem_ctx_t ctx,
                              int pe) {
  return is_recording() ? begin_transfer(call, kind, bytes, ctx, pe) : nullptr;
}

void put_blocks(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                const Strides& strides, int pe) noexcept;
void get_blocks(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                const Strides& strides, int pe) noexcept;

// The same, as one part of a call that the profile has counted already.
void put_unrecorded(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                    const Strides& strides, int pe) noexcept;
void get_unrecorded(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                    const Strides& strides, int pe) noexcept;

}  // namespace transom::api
