// Team management.
#include <optional>

#include "api/groups.h"
#include "base/error.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

constexpr int failure = -1;

// Returns nullopt for an invalid config or mask.
std::optional<TeamConfig> config_of(const shmem_team_config_t* config, long mask) {
  if (mask == 0) return TeamConfig{};
  if (mask != SHMEM_TEAM_NUM_CONTEXTS || config == nullptr || config->num_contexts < 0) {
    return std::nullopt;
  }
  return TeamConfig{.contexts = config->num_contexts};
}

void clear_handle(const char* name, shmem_team_t* handle) {
  check_not_null(name, static_cast<const void*>(handle));
  *handle = SHMEM_TEAM_INVALID;
}

bool has_rank(const Team* team, int rank) {
  return team != nullptr && rank >= 0 && rank < team->size();
}

}  // namespace
}  // namespace transom::api

int pshmem_team_my_pe(shmem_team_t team) {
  return guarded("shmem_team_my_pe", [&](Runtime& runtime) {
    const Team* found = team_of(runtime, team);
    return found == nullptr ? failure : found->rank();
  });
}
TRANSOM_ALIAS(shmem_team_my_pe);

int pshmem_team_n_pes(shmem_team_t team) {
  return guarded("shmem_team_n_pes", [&](Runtime& runtime) {
    const Team* found = team_of(runtime, team);
    return found == nullptr ? failure : found->size();
  });
}
TRANSOM_ALIAS(shmem_team_n_pes);

int pshmem_team_get_config(shmem_team_t team, long config_mask, shmem_team_config_t* config) {
  return guarded("shmem_team_get_config", [&](Runtime& runtime) {
    const Team* found = team_of(runtime, team);
    if (found == nullptr) return failure;
    check_flags("config_mask", config_mask, SHMEM_TEAM_NUM_CONTEXTS, "SHMEM_TEAM_NUM_CONTEXTS");
    if (config_mask == 0) return 0;
    check_not_null("config", config);
    config->num_contexts = found->config().contexts;
    return 0;
  });
}
TRANSOM_ALIAS(shmem_team_get_config);

int pshmem_team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team) {
  return guarded("shmem_team_translate_pe", [&](Runtime& runtime) {
    const Team* from = team_of(runtime, src_team);
    const Team* to = team_of(runtime, dest_team);
    return has_rank(from, src_pe) && to != nullptr ? to->rank_of(from->world_pe(src_pe)) : failure;
  });
}
TRANSOM_ALIAS(shmem_team_translate_pe);

int pshmem_team_split_strided(shmem_team_t parent_team, int start, int stride, int size,
                              const shmem_team_config_t* config, long config_mask,
                              shmem_team_t* new_team) {
  note_caller();
  return guarded("shmem_team_split_strided", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    clear_handle("new_team", new_team);
    Team* parent = team_of(runtime, parent_team);
    if (parent == nullptr) return failure;
    return unless_member_fails(*parent, [&] {
      const auto team = runtime.teams().split_strided(*parent, {start, stride, size},
                                                      config_of(config, config_mask));
      if (!team) return failure;
      if (*team != nullptr) *new_team = handle_of(runtime, **team);
      return 0;
    });
  });
}
TRANSOM_ALIAS(shmem_team_split_strided);

int pshmem_team_split_2d(shmem_team_t parent_team, int xrange,
                         const shmem_team_config_t* xaxis_config, long xaxis_mask,
                         shmem_team_t* xaxis_team, const shmem_team_config_t* yaxis_config,
                         long yaxis_mask, shmem_team_t* yaxis_team) {
  note_caller();
  return guarded("shmem_team_split_2d", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    clear_handle("xaxis_team", xaxis_team);
    clear_handle("yaxis_team", yaxis_team);
    Team* parent = team_of(runtime, parent_team);
    if (parent == nullptr) return failure;
    return unless_member_fails(*parent, [&] {
      const auto teams =
          runtime.teams().split_2d(*parent, xrange, config_of(xaxis_config, xaxis_mask),
                                   config_of(yaxis_config, yaxis_mask));
      if (!teams) return failure;
      *xaxis_team = handle_of(runtime, *teams->first);
      *yaxis_team = handle_of(runtime, *teams->second);
      return 0;
    });
  });
}
TRANSOM_ALIAS(shmem_team_split_2d);

void pshmem_team_destroy(shmem_team_t team) {
  note_caller();
  guarded("shmem_team_destroy", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::other);
    if (team == SHMEM_TEAM_WORLD || team == SHMEM_TEAM_SHARED) {
      fail("team is ", team == SHMEM_TEAM_WORLD ? "SHMEM_TEAM_WORLD" : "SHMEM_TEAM_SHARED",
           "; destroy only teams that a split made");
    }
    Team* found = team_of(runtime, team);
    if (found == nullptr) return;
    runtime.requests().check_none_open(found);
    runtime.queues().destroy_all_of(*found);
    runtime.contexts().destroy_all_of(*found);
    runtime.teams().destroy(*found);
  });
}
TRANSOM_ALIAS(shmem_team_destroy);

void* pshmem_team_ptr(shmem_team_t team, const void* dest, int pe) {
  return guarded("shmem_team_ptr", [&](Runtime& runtime) -> void* {
    const Team* found = team_of(runtime, team);
    return has_rank(found, pe) ? pshmem_ptr(dest, found->world_pe(pe)) : nullptr;
  });
}
TRANSOM_ALIAS(shmem_team_ptr);
