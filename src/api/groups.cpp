#include "api/groups.h"

#include <limits>
#include <string>

#include "base/error.h"

namespace transom::api {
namespace {

static_assert(SHMEM_SYNC_SIZE * sizeof(long) == ActiveSets::sync_size);
static_assert(SHMEM_SYNC_VALUE == 0);

[[noreturn]] void refuse(const ActiveSet& set, const std::string& cause) {
  fail("the active set with PE_start ", set.start, ", logPE_stride ", set.log_stride,
       " and PE_size ", set.size, " ", cause);
}

Triplet pes_of(const ActiveSet& set, const LocalPe& local) {
  if (set.log_stride < 0) refuse(set, "is invalid; pass a logPE_stride of 0 or more");
  if (set.size < 1) refuse(set, "is empty; pass a PE_size of 1 or more");
  // A stride that overflows becomes 0, which fits() accepts only for a single PE.
  const bool strides = set.size > 1 && set.log_stride < std::numeric_limits<int>::digits;
  const Triplet pes{set.start, strides ? 1 << set.log_stride : 0, set.size};
  if (!pes.fits(local.pes())) {
    refuse(set, concat("leaves the job; keep its PEs between 0 and ", local.pes() - 1));
  }
  if (pes.index_of(local.pe()) < 0) refuse(set, "lacks this PE; only its members may call");
  return pes;
}

}  // namespace

Group& group_of(Runtime& runtime, shmem_team_t team) {
  Team* found = team_of(runtime, team);
  if (found == nullptr) {
    fail("team is SHMEM_TEAM_INVALID; only the members of a team may call its collectives");
  }
  return *found;
}

Group& group_of(Runtime& runtime, const ActiveSet& set) {
  ActiveSets& sets = runtime.teams().active_sets();
  const ActiveSets::Name name{set.start, set.log_stride, set.size, set.sync};
  if (Group* known = sets.find_recent(name)) [[likely]] {
    return *known;
  }
  const Triplet pes = pes_of(set, runtime.local());
  const Address sync = symmetric(runtime, "pSync", set.sync, ActiveSets::sync_size, Use::write);
  check_word(runtime, "pSync", set.sync, sizeof(long));
  // Transom never writes it, but other libraries need this.
  if (runtime.settings().check && set.sync[0] != SHMEM_SYNC_VALUE) {
    fail("pSync[0] is ", set.sync[0],
         "; set every element to SHMEM_SYNC_VALUE before its first use");
  }
  Group& group = sets.find(name, pes, sync);
  check_reachable(runtime, "pSync", sync, group.other_executable());
  return group;
}

}  // namespace transom::api
