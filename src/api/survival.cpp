// The calls of shmemx.h by which a program outlives failed PEs.
#include <shmemx.h>

#include <algorithm>

#include "api/arguments.h"
#include "base/error.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

const ContextSlot& returning_errors(shmem_ctx_t ctx) {
  const ContextSlot& slot = context_of(ctx);
  if (!slot.context->returns_errors()) {
    fail("the context does not return errors; create one with SHMEMX_CTX_RETURN_ERRORS");
  }
  return slot;
}

}  // namespace
}  // namespace transom::api

void pshmemx_ctx_set_deadline(shmem_ctx_t ctx, double seconds) {
  guarded("shmemx_ctx_set_deadline", [&](Runtime& runtime) {
    const ContextId id = returning_errors(ctx).id;
    const std::chrono::duration<double> time(seconds);
    if (seconds != 0 && !(seconds >= 0.05 && seconds <= 1e6)) {
      fail("the deadline is ", Seconds{time}, "; use 0.05 to 1000000 seconds, or 0 for none");
    }
    runtime.contexts().set_deadline(id, std::chrono::round<Clock::duration>(time));
  });
}
TRANSOM_ALIAS(shmemx_ctx_set_deadline);

int pshmemx_ctx_take_error(shmem_ctx_t ctx, int* pe) {
  return guarded("shmemx_ctx_take_error", [&](Runtime& /*runtime*/) {
    const ContextSlot& slot = context_of(ctx);
    const std::optional<ContextError> error = slot.context->take_error();
    if (!error) return 0;
    if (pe != nullptr) *pe = slot.team->rank_of(error->pe);
    return error->pe_failed ? SHMEMX_ERR_PE_FAILED : SHMEMX_ERR_TRANSFER;
  });
}
TRANSOM_ALIAS(shmemx_ctx_take_error);

size_t pshmemx_query_failed_pes(int* pes, size_t room) {
  return guarded("shmemx_query_failed_pes", [&](Runtime& runtime) {
    if (room > 0) check_not_null("pes", pes);
    const std::vector<int> failed = runtime.local().membership().failed_pes();
    std::copy_n(failed.begin(), std::min(room, failed.size()), pes);
    return failed.size();
  });
}
TRANSOM_ALIAS(shmemx_query_failed_pes);

void pshmemx_pe_cut_off(int pe) {
  guarded("shmemx_pe_cut_off", [&](Runtime& runtime) {
    Membership& membership = runtime.local().membership();
    if (checked_pe(runtime.teams().world(), pe) == runtime.local().pe()) {
      fail("PE ", pe, " is this PE; to leave the job, exit with a status other than 0");
    }
    if (!membership.active()) {
      fail("this PE would not outlive PE ", pe,
           "; first create a context with SHMEMX_CTX_RETURN_ERRORS");
    }
    membership.cut_off(pe);
  });
}
TRANSOM_ALIAS(shmemx_pe_cut_off);
