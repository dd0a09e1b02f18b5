#include "api/profiled.h"

#include "api/arguments.h"
#include "profile/recorder.h"
#include "runtime/profiling.h"

namespace transom::api {
namespace {

// `pe` is no_peer for a call that is not one-sided.
constexpr int no_peer = -1;

[[gnu::always_inline]] inline Recorder* record(const char* call, CallKind kind, size_t bytes,
                                               int pe) noexcept {
  try {
    Recorder& recorder = thread_recorder != nullptr ? *thread_recorder : take_recorder();
    if (pe != no_peer) recorder.count_transfer(kind, bytes, pe);
    return recorder.begin(noted_caller, call, kind, bytes) ? &recorder : nullptr;
  } catch (const std::exception& error) {
    fail_job(call, error);
  }
}

[[gnu::noinline, gnu::cold]] void check_target(const char* call, shmem_ctx_t ctx, int pe) noexcept {
  guarded(call, [&](Runtime& /*runtime*/) { checked_pe(*context_of(ctx).team, pe); });
}

}  // namespace

Recorder* begin_call(const char* call, CallKind kind, size_t bytes) noexcept {
  return record(call, kind, bytes, no_peer);
}

Recorder* begin_transfer(const char* call, CallKind kind, size_t bytes, shmem_ctx_t ctx,
                         int pe) noexcept {
  if (!is_member(id_of(ctx), pe)) [[unlikely]] {
    check_target(call, ctx, pe);
  }
  if (!is_recording()) return nullptr;
  const int world_pe = ctx == SHMEM_CTX_DEFAULT ? pe : slot_for(id_of(ctx)).team->world_pe(pe);
  return record(call, kind, bytes, world_pe);
}

Recorder* begin_push(const char* call, size_t bytes, int pe) noexcept {
  return record(call, CallKind::put, bytes, pe);
}

void end_call(Recorder& recorder) noexcept { recorder.end(); }

}  // namespace transom::api
