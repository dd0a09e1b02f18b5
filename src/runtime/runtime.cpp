#include "runtime/runtime.h"

#include <config.h>

#include "base/log.h"
#include "base/settings_table.h"
#include "memory/huge_pages.h"
#include "rma/weak_ordering.h"
#include "runtime/inquiries.h"

namespace transom {

Runtime::Runtime(Bootstrap& bootstrap, Agreement agreement, bool concurrent, JobState& job,
                 LocalPe::FailureHandler on_failure, EndingHandler on_ending)
    : agreement_(std::move(agreement)),
      profiling_(bootstrap, settings_),
      local_(bootstrap, settings_, static_data(), LocalPe::Watching::job, job,
             std::move(on_failure), std::move(on_ending)),
      weak_ordering_(
          settings_.ordering == Ordering::weakest
              ? std::make_unique<WeakOrdering>(settings_.ordering_seed, local_.pe(), local_.pes())
              : nullptr),
      context_(local_.open_context(concurrent || weak_ordering_, ContextUser::default_context)),
      teams_context_(local_.open_context(true, ContextUser::teams)),
      teams_(local_, *teams_context_, concurrent),
      requests_(local_),
      contexts_(local_, teams_.world(), *context_, weak_ordering_.get()),
      queues_(local_, concurrent),
      heap_(local_, teams_.world(), *context_, SegmentId::heap,
            agreement_.any_pe_has_memory_checker),
      gpu_heap_(local_, teams_.world(), *context_, SegmentId::gpu, false),
      lock_turns_(concurrent ? std::make_unique<LockTurns>() : nullptr),
      inquiries_(std::make_unique<Inquiries>(local_)) {
  print_info();
  profiling_.start();
}

Runtime::~Runtime() = default;

void Runtime::barrier(Routine routine) {
  context_->quiet();
  Team& world = teams_.world();
  world.begin({routine.hash});
  world.wait(world.sync());
}

Heap& Runtime::heap_of(const void* block) {
  return heap(local_.memory().locate(block).value_or(Address{}).segment);
}

void Runtime::leave_nested() {
  try {
    barrier("a shmem_finalize that is not the last");
  } catch (const Error&) {
    if (!local_.membership().any_failed()) throw;
  }
}

void Runtime::leave_gpu_heap() {
  if (!gpu_heap_.is_open() || std::exchange(has_left_gpu_heap_, true)) return;
  try {
    barrier("shmem_finalize or exit, with a GPU heap");
  } catch (const Error&) {
    Membership& membership = local_.membership();
    if (!membership.any_failed() && !(membership.active() && membership.released())) throw;
  }
}

bool Runtime::leave() {
  Membership& membership = local_.membership();
  requests_.check_none_open(nullptr);
  queues_.leave();
  profiling_.stop();
  bool whole = true;
  try {
    context_->quiet();
    leave_gpu_heap();
    teams_.finalize();
    profiling_.finish(*this);
  } catch (const Error&) {
    if (!membership.any_failed() && !(membership.active() && membership.released())) throw;
    membership.finalize_among_survivors();
    profiling_.forgo(local_);
    whole = false;
  }
  local_.leave();
  if (shared_globals_were_replaced()) {
    log_line(local_.pe(),
             "the program has mapped other memory over global variables, and the PEs of its host "
             "kept reaching the old pages; set TRANSOM_GLOBALS=private");
  }
  if (settings_.stats) log_line(local_.pe(), local_.counters().line());
  return whole && !membership.any_failed();
}

void Runtime::print_info() const {
  const bool first = local_.pe() == 0;
  if (first && (settings_.version || settings_.info)) {
    log_line(no_pe, "Transom " PACKAGE_VERSION ", OpenSHMEM 1.6");
  }
  if (first && settings_.info) log_line(no_pe, "settings:\n" + describe_settings(settings_));
  if (settings_.debug || (first && settings_.info)) {
    log_line(local_.pe(), local_.describe());
    log_line(local_.pe(), describe_huge_pages());
    const std::string& why = static_data().why_private;
    log_line(local_.pe(), why.empty() ? "its global variables are shared with the PEs of its host"
                                      : "its global variables are private: " + why);
  }
}

}  // namespace transom
