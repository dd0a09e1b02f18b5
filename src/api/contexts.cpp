// Contexts and their sessions.
#include <shmemx.h>

#include "api/arguments.h"
#include "api/boundary.h"
#include "base/error.h"
#include "base/log.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

int create(const char* call, shmem_team_t handle, long options, shmem_ctx_t* ctx) noexcept {
  return guarded(call, [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::other);
    check_not_null("ctx", ctx);
    check_flags(
        "options", options,
        SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE | SHMEMX_CTX_RETURN_ERRORS,
        "any of SHMEM_CTX_SERIALIZED, SHMEM_CTX_PRIVATE, SHMEM_CTX_NOSTORE and "
        "SHMEMX_CTX_RETURN_ERRORS");
    *ctx = SHMEM_CTX_INVALID;
    Team* team = team_of(runtime, handle);
    if (team == nullptr) return 1;
    const ContextTable::Options wishes{
        .shared = thread_level() == ThreadLevel::multiple &&
                  (options & (SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE)) == 0,
        .of_one_thread = (options & SHMEM_CTX_PRIVATE) != 0,
        .returns_errors = (options & SHMEMX_CTX_RETURN_ERRORS) != 0};
    try {
      *ctx = reinterpret_cast<shmem_ctx_t>(runtime.contexts().create(*team, wishes));
      return 0;
    } catch (const std::exception& error) {
      // Not fatal: programs create contexts until one fails, to learn how many they can have.
      if (runtime.settings().debug)
        log_line(runtime.local().pe(), concat(call, ": ", error.what()));
      return 1;
    }
  });
}

}  // namespace
}  // namespace transom::api

int pshmem_ctx_create(long options, shmem_ctx_t* ctx) {
  note_caller();
  return create("shmem_ctx_create", SHMEM_TEAM_WORLD, options, ctx);
}
TRANSOM_ALIAS(shmem_ctx_create);

int pshmem_team_create_ctx(shmem_team_t team, long options, shmem_ctx_t* ctx) {
  note_caller();
  return create("shmem_team_create_ctx", team, options, ctx);
}
TRANSOM_ALIAS(shmem_team_create_ctx);

void pshmem_ctx_destroy(shmem_ctx_t ctx) {
  note_caller();
  guarded("shmem_ctx_destroy", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::other);
    if (ctx == SHMEM_CTX_INVALID) return;
    if (ctx == SHMEM_CTX_DEFAULT) {
      fail("SHMEM_CTX_DEFAULT cannot be destroyed; pass a context that the program created");
    }
    runtime.contexts().destroy(context_of(ctx).id);
  });
}
TRANSOM_ALIAS(shmem_ctx_destroy);

int pshmem_ctx_get_team(shmem_ctx_t ctx, shmem_team_t* team) {
  return guarded("shmem_ctx_get_team", [&](Runtime& runtime) {
    check_not_null("team", team);
    *team = SHMEM_TEAM_INVALID;
    if (ctx == SHMEM_CTX_INVALID) return 1;
    *team = handle_of(runtime, *context_of(ctx).team);
    return 0;
  });
}
TRANSOM_ALIAS(shmem_ctx_get_team);

// The options are hints, so unknown bits are ignored. So is total_ops: a full batch is sent anyway.
void pshmem_ctx_session_start(shmem_ctx_t ctx, long options,
                              const shmem_ctx_session_config_t* config, long config_mask) {
  guarded("shmem_ctx_session_start", [&](Runtime& /*runtime*/) {
    if (ctx == SHMEM_CTX_INVALID) return;
    const ContextId id = context_of(ctx).id;
    if ((config_mask & SHMEM_CTX_SESSION_TOTAL_OPS) != 0) check_not_null("config", config);
    if ((options & SHMEM_CTX_SESSION_BATCH) != 0) slot_for(id).context->start_session();
  });
}
TRANSOM_ALIAS(shmem_ctx_session_start);

void pshmem_ctx_session_stop(shmem_ctx_t ctx) {
  note_caller();
  guarded("shmem_ctx_session_stop", [&](Runtime& /*runtime*/) {
    const ProfiledCall profiled(CallKind::other);
    if (ctx != SHMEM_CTX_INVALID) context_of(ctx).context->stop_session();
  });
}
TRANSOM_ALIAS(shmem_ctx_session_stop);
