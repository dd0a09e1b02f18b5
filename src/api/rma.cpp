#include "api/rma.h"

#include "api/arguments.h"
#include "rma/weak_ordering.h"

namespace transom::api {
namespace {

struct CheckedBlocks {
  Blocks blocks;
  size_t dest_extent;
  size_t source_extent;
};

CheckedBlocks check(const Strides& strides) {
  const auto [dest, source, block, count, width] = strides;
  return {{static_cast<size_t>(dest) * width, static_cast<size_t>(source) * width, block * width,
           count},
          checked_extent("dst", dest, block, count, width),
          checked_extent("sst", source, block, count, width)};
}

}  // namespace

void continue_batch(const char* call, shmem_ctx_t ctx, int pe) noexcept {
  note_slow_part();
  guarded(call, [&](Runtime& runtime) {
    const Target target(runtime, ctx, pe);
    target.context().continue_batch(target.pe());
  });
}

void put_bytes(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t count,
               size_t width, int pe, Mode mode) noexcept {
  guarded(call, [&](Runtime& runtime) {
    const Target target(runtime, ctx, pe);
    const size_t size = checked_size(count, width);
    if (size == 0) return;
    const Address to = target.place("dest", dest, size, Use::write);
    check_local(runtime, "source", source, size);
    if (HeldOperations* held = target.context().held()) [[unlikely]] {
      return held->put_signal(noted_caller, to, source, size, std::nullopt, target.pe(), mode);
    }
    target.context().put(to, source, size, target.pe(), mode);
  });
}

void get_bytes(const char* call, shmem_ctx_t ctx, void* dest, const void* source, size_t count,
               size_t width, int pe, Mode mode) noexcept {
  guarded(call, [&](Runtime& runtime) {
    const Target target(runtime, ctx, pe);
    const size_t size = checked_size(count, width);
    if (size == 0) return;
    const Address from = target.place("source", source, size, Use::read);
    check_local(runtime, "dest", dest, size);
    if (HeldOperations* held = target.context().held()) [[unlikely]] {
      return held->get(noted_caller, dest, from, size, target.pe(), mode);
    }
    target.context().get(dest, from, size, target.pe(), mode);
  });
}

void put_blocks(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                const Strides& strides, int pe) noexcept {
  const ProfiledCall profiled(begin_blocks(call, CallKind::put, strides.bytes(), ctx, pe));
  put_unrecorded(call, ctx, dest, source, strides, pe);
}

void put_unrecorded(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                    const Strides& strides, int pe) noexcept {
  guarded(call, [&](Runtime& runtime) {
    const Target target(runtime, ctx, pe);
    if (strides.block == 0 || strides.count == 0) return;
    const CheckedBlocks checked = check(strides);
    const Address to = target.place("dest", dest, checked.dest_extent, Use::write);
    check_local(runtime, "source", source, checked.source_extent);
    if (HeldOperations* held = target.context().held()) [[unlikely]] {
      return held->put_blocks(noted_caller, Move::of_put(to, source, target.pe()), checked.blocks);
    }
    target.context().move_blocks(Move::of_put(to, source, target.pe()), checked.blocks);
  });
}

void get_blocks(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                const Strides& strides, int pe) noexcept {
  const ProfiledCall profiled(begin_blocks(call, CallKind::get, strides.bytes(), ctx, pe));
  get_unrecorded(call, ctx, dest, source, strides, pe);
}

void get_unrecorded(const char* call, shmem_ctx_t ctx, void* dest, const void* source,
                    const Strides& strides, int pe) noexcept {
  guarded(call, [&](Runtime& runtime) {
    const Target target(runtime, ctx, pe);
    if (strides.block == 0 || strides.count == 0) return;
    const CheckedBlocks checked = check(strides);
    const Address from = target.place("source", source, checked.source_extent, Use::read);
    check_local(runtime, "dest", dest, checked.dest_extent);
    target.context().move_blocks(Move::of_get(dest, from, target.pe()), checked.blocks);
  });
}

}  // namespace transom::api
