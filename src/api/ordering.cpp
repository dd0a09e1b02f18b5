// Fence and quiet.
#include "api/arguments.h"
#include "api/boundary.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

[[gnu::noinline]] void check_unusable(const char* call, shmem_ctx_t ctx) noexcept {
  guarded(call, [&](Runtime& /*runtime*/) {
    if (ctx != SHMEM_CTX_INVALID) context_of(ctx);
  });
}

template <void (Context::*operation)()>
[[gnu::noinline]] void order_endpoints(const char* call, Context& context) noexcept {
  current_call = call;
  guarded_any_time(call, [&] { (context.*operation)(); });
}

// `fence` is all that `operation` does on a context that has only mapped work.
template <void (Context::*operation)(), void (*fence)()>
[[gnu::always_inline]] inline void order_context(const char* call, Context& context) noexcept {
  if (context.busy()) [[unlikely]] {
    return order_endpoints<operation>(call, context);
  }
  fence();
}

template <void (Context::*operation)(), void (*fence)()>
[[gnu::noinline]] void order_diverted(const char* call, shmem_ctx_t ctx) noexcept {
  if (!is_member(id_of(ctx), 0)) return check_unusable(call, ctx);
  const ProfiledCall profiled(is_recording() ? begin_call(call, CallKind::ordering, 0) : nullptr);
  order_context<operation, fence>(call, *slot_for(id_of(ctx)).context);
}

template <void (Context::*operation)(), void (*fence)()>
[[gnu::always_inline]] inline void order(const char* call, shmem_ctx_t ctx) noexcept {
  if (diverts(ctx, 0)) [[unlikely]] {
    return order_diverted<operation, fence>(call, ctx);
  }
  order_context<operation, fence>(call, *slot_for(id_of(ctx)).context);
}

void quiet_pes(const char* call, shmem_ctx_t ctx, const int* pes, size_t count) noexcept {
  guarded(call, [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::ordering);
    if (ctx == SHMEM_CTX_INVALID || count == 0) return;
    check_not_null("target_pes", pes);
    for (const int pe : std::span(pes, count)) {
      const Target target(runtime, ctx, pe);
      target.context().quiet(target.pe());
    }
  });
}

}  // namespace
}  // namespace transom::api

void pshmem_fence() { order<&Context::fence, release_fence>("shmem_fence", SHMEM_CTX_DEFAULT); }
TRANSOM_ALIAS(shmem_fence);

void pshmem_ctx_fence(shmem_ctx_t ctx) {
  order<&Context::fence, release_fence>("shmem_ctx_fence", ctx);
}
TRANSOM_ALIAS(shmem_ctx_fence);

void pshmem_quiet() { order<&Context::quiet, full_fence>("shmem_quiet", SHMEM_CTX_DEFAULT); }
TRANSOM_ALIAS(shmem_quiet);

void pshmem_ctx_quiet(shmem_ctx_t ctx) {
  order<&Context::quiet, full_fence>("shmem_ctx_quiet", ctx);
}
TRANSOM_ALIAS(shmem_ctx_quiet);

void pshmem_pe_quiet(const int* target_pes, size_t npes) {
  note_caller();
  quiet_pes("shmem_pe_quiet", SHMEM_CTX_DEFAULT, target_pes, npes);
}
TRANSOM_ALIAS(shmem_pe_quiet);

void pshmem_ctx_pe_quiet(shmem_ctx_t ctx, const int* target_pes, size_t npes) {
  note_caller();
  quiet_pes("shmem_ctx_pe_quiet", ctx, target_pes, npes);
}
TRANSOM_ALIAS(shmem_ctx_pe_quiet);
