#include "api/profiled.h"

#include "api/arguments.h"
#include "profile/recorder.h"
#include "runtime/profiling.h"

namespace transom::api {
namespace {

// `pe` is no_peer for a call that is not one-sided.
constexpr int no_peer = -1;

[[gnu::always_inline]] inline Recorder* record_at(Recorder& recorder, Recorder::Site& site,
                                                  size_t bytes, int pe) noexcept {
  if (pe != no_peer) recorder.count_transfer(site.kind, bytes, static_cast<unsigned>(pe));
  return recorder.begin(site, bytes);
}

[[gnu::noinline]] Recorder* record_first(const char* call, CallKind kind, size_t bytes,
                                         int pe) noexcept {
  return guarded_any_time(call, [&] {
    Recorder& recorder = thread_recorder != nullptr ? *thread_recorder : take_recorder();
    Recorder::Site* site = recorder.find_site(noted_caller, call);
    return record_at(
        recorder, site != nullptr ? *site : recorder.add_site(noted_caller, call, kind), bytes, pe);
  });
}

// It makes only tail calls, and so saves no registers.
[[gnu::always_inline]] inline Recorder* record(const char* call, CallKind kind, size_t bytes,
                                               int pe) noexcept {
  Recorder* recorder = thread_recorder;
  Recorder::Site* site = recorder != nullptr ? recorder->find_site(noted_caller, call) : nullptr;
  if (site == nullptr) [[unlikely]] {
    return record_first(call, kind, bytes, pe);
  }
  return record_at(*recorder, *site, bytes, pe);
}

[[gnu::noinline, gnu::cold]] Recorder* refuse_target(const char* call, shmem_ctx_t ctx,
                                                     int pe) noexcept {
  guarded(call, [&](Runtime& /*runtime*/) { checked_pe(*context_of(ctx).team, pe); });
  return nullptr;
}

}  // namespace

Recorder* begin_call(const char* call, CallKind kind, size_t bytes) noexcept {
  return record(call, kind, bytes, no_peer);
}

Recorder* begin_transfer(const char* call, CallKind kind, size_t bytes, shmem_ctx_t ctx,
                         int pe) noexcept {
  if (ctx == SHMEM_CTX_DEFAULT && is_member(ContextId::standard, pe) && is_recording()) [[likely]] {
    return record(call, kind, bytes, pe);
  }
  if (!is_member(id_of(ctx), pe)) [[unlikely]] {
    return refuse_target(call, ctx, pe);
  }
  if (!is_recording()) return nullptr;
  return record(call, kind, bytes, slot_for(id_of(ctx)).team->world_pe(pe));
}

Recorder* begin_push(const char* call, size_t bytes, int pe) noexcept {
  return record(call, CallKind::put, bytes, pe);
}

void count_collective(const Members& members, int first_rank, size_t bytes) {
  // Another thread may have resumed the profile since this call began.
  if (thread_recorder == nullptr || first_rank == members.size()) return;
  thread_recorder->count_collective(members.subset({first_rank, 1, members.size() - first_rank}),
                                    bytes);
}

void end_call(Recorder& recorder) noexcept { recorder.end(); }

}  // namespace transom::api
