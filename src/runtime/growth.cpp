#include "runtime/growth.h"

#include <array>

#include "memory/limits.h"
#include "pe/local_pe.h"
#include "runtime/team.h"

namespace transom {
namespace {

// Runs this PE's part of a step, and returns why it failed if it did.
template <class Step>
std::optional<std::string> error_of(Step&& step) {
  try {
    step();
    return std::nullopt;
  } catch (const std::exception& error) {
    return error.what();
  }
}

// The failure of the first PE that has an `error`.
Async<std::optional<JobError>> first_failure(Team& world, const std::optional<std::string>& error) {
  const std::optional<int> first = co_await world.first_rank_with(error.has_value());
  std::optional<JobError> failure;
  if (first) {
    failure.emplace(error.value_or("another PE cannot have the memory"), *first == world.rank());
  }
  co_return failure;
}

}  // namespace

Async<std::optional<JobError>> check_memory_together(LocalPe& local, Team& world, size_t size) {
  const auto error = error_of([&] { check_memory_available(size, local.heap_limits().sharers); });
  std::optional<JobError> failure = co_await first_failure(world, error);
  co_return failure;
}

Async<std::optional<JobError>> grow_together(LocalPe& local, Team& world, SegmentId segment,
                                             Interval piece) {
  const auto error = error_of([&] { local.prepare_growth(segment, piece); });
  std::optional<JobError> failure = co_await first_failure(world, error);
  if (!failure) {
    local.commit_growth(segment, piece);
  } else if (!error) {
    local.release(segment, piece);
  }
  co_await world.sync();
  co_return failure;
}

Async<std::optional<JobError>> open_gpu_heaps(LocalPe& local, Team& world, size_t& capacity) {
  std::array<uint64_t, 1> votes{};
  const auto error = error_of([&] { votes[0] = ~local.open_gpu_heap(); });
  std::optional<JobError> failure = co_await first_failure(world, error);
  if (failure) co_return failure;
  co_await world.agree_on_max(votes);
  capacity = ~votes[0];
  co_return std::nullopt;
}

}  // namespace transom
