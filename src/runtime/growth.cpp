#include "runtime/growth.h"

#include <array>
#include <functional>

#include "memory/limits.h"
#include "pe/local_pe.h"
#include "runtime/team.h"

namespace transom {
namespace {

struct Outcome {
  std::optional<JobError> failure;  // of the first PE that failed
  bool succeeded_here = false;
};

Outcome attempt(Team& world, const std::function<void()>& step) {
  Outcome outcome;
  std::string cause = "another PE cannot have the memory";
  try {
    step();
    outcome.succeeded_here = true;
  } catch (const std::exception& error) {
    cause = error.what();
  }
  if (const auto first = world.first_rank_with(!outcome.succeeded_here)) {
    outcome.failure.emplace(cause, *first == world.rank());
  }
  return outcome;
}

}  // namespace

std::optional<JobError> check_memory_together(LocalPe& local, Team& world, size_t size) {
  return attempt(world, [&] { check_memory_available(size, local.heap_limits().sharers); }).failure;
}

std::optional<JobError> grow_together(LocalPe& local, Team& world, SegmentId segment,
                                      Interval piece) {
  const Outcome prepared = attempt(world, [&] { local.prepare_growth(segment, piece); });
  if (!prepared.failure) {
    local.commit_growth(segment, piece);
  } else if (prepared.succeeded_here) {
    local.release(segment, piece);
  }
  world.sync();
  return prepared.failure;
}

std::optional<JobError> open_gpu_heaps(LocalPe& local, Team& world, size_t& capacity) {
  std::array<uint64_t, 1> votes{};
  const Outcome opened = attempt(world, [&] { votes[0] = ~local.open_gpu_heap(); });
  if (opened.failure) return opened.failure;
  world.agree_on_max(votes);
  capacity = ~votes[0];
  return std::nullopt;
}

}  // namespace transom
