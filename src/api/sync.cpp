// Barriers and the other synchronising collectives.
#include "api/boundary.h"
#include "api/groups.h"

using namespace transom;
using namespace transom::api;

namespace transom::api {
namespace {

void sync_members(Group& group, Routine routine) {
  group.begin({routine.hash});
  group.wait(group.sync());
}

// shmem_sync_all uses this routine too, so that it matches shmem_team_sync on the world team.
constexpr Routine team_sync = "shmem_team_sync";

}  // namespace
}  // namespace transom::api

void pshmem_barrier_all() {
  note_caller();
  receiving("shmem_barrier_all", [](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    runtime.barrier("shmem_barrier_all");
  });
}
TRANSOM_ALIAS(shmem_barrier_all);

void pshmem_sync_all() {
  note_caller();
  receiving("shmem_sync_all", [](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    sync_members(runtime.teams().world(), team_sync);
  });
}
TRANSOM_ALIAS(shmem_sync_all);

int pshmem_team_sync(shmem_team_t team) {
  note_caller();
  return receiving("shmem_team_sync", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    Group& group = group_of(runtime, team);
    return unless_member_fails(group, [&] {
      sync_members(group, team_sync);
      return 0;
    });
  });
}
TRANSOM_ALIAS(shmem_team_sync);

void pshmem_barrier(int PE_start, int logPE_stride, int PE_size, long* pSync) {
  note_caller();
  receiving("shmem_barrier", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    Group& group = group_of(runtime, {PE_start, logPE_stride, PE_size, pSync});
    runtime.context().quiet();
    sync_members(group, "shmem_barrier");
  });
}
TRANSOM_ALIAS(shmem_barrier);

void pshmem_sync(int PE_start, int logPE_stride, int PE_size, long* pSync) {
  note_caller();
  receiving("shmem_sync", [&](Runtime& runtime) {
    const ProfiledCall profiled(CallKind::collective);
    sync_members(group_of(runtime, {PE_start, logPE_stride, PE_size, pSync}), "shmem_sync");
  });
}
TRANSOM_ALIAS(shmem_sync);
