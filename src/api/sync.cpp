// Barriers and the other synchronising collectives.
#include "api/boundary.h"
#include "api/groups.h"

using namespace transom;
using namespace transom::api;

void pshmem_barrier_all() {
  receiving("shmem_barrier_all", [](Runtime& runtime) { runtime.barrier(); });
}
TRANSOM_ALIAS(shmem_barrier_all);

void pshmem_sync_all() {
  receiving("shmem_sync_all", [](Runtime& runtime) { runtime.teams().world().sync(); });
}
TRANSOM_ALIAS(shmem_sync_all);

int pshmem_team_sync(shmem_team_t team) {
  receiving("shmem_team_sync", [&](Runtime& runtime) { group_of(runtime, team).sync(); });
  return 0;
}
TRANSOM_ALIAS(shmem_team_sync);

void pshmem_barrier(int PE_start, int logPE_stride, int PE_size, long* pSync) {
  receiving("shmem_barrier", [&](Runtime& runtime) {
    Group& group = group_of(runtime, {PE_start, logPE_stride, PE_size, pSync});
    runtime.context().quiet();
    group.sync();
  });
}
TRANSOM_ALIAS(shmem_barrier);

void pshmem_sync(int PE_start, int logPE_stride, int PE_size, long* pSync) {
  receiving("shmem_sync", [&](Runtime& runtime) {
    group_of(runtime, {PE_start, logPE_stride, PE_size, pSync}).sync();
  });
}
TRANSOM_ALIAS(shmem_sync);
