#include "core/runtime.h"

#include <config.h>

#include "base/log.h"
#include "base/settings_table.h"
#include "bootstrap/agreement.h"
#include "memory/huge_pages.h"

namespace transom {

Runtime::Runtime(Bootstrap& bootstrap, bool concurrent, Node::FailureHandler on_failure,
                 Node::ExitHandler on_exit)
    : settings_(agree_on_settings(bootstrap)),
      node_(bootstrap, settings_, static_data(), Teams::control_size(), Node::Watching::job,
            std::move(on_failure), std::move(on_exit)),
      context_(node_.open_context(concurrent)),
      teams_(node_, *context_, concurrent),
      contexts_(node_, teams_.world(), *context_),
      heap_(node_, teams_.world(), *context_, contexts_, SegmentId::heap),
      gpu_heap_(node_, teams_.world(), *context_, contexts_, SegmentId::gpu),
      lock_turns_(concurrent ? std::make_unique<LockTurns>() : nullptr) {
  introduce();
}

void Runtime::barrier(Routine routine) {
  context_->quiet();
  teams_.world().begin({routine.hash});
  teams_.world().sync();
}

Heap& Runtime::heap_of(const void* block) {
  return heap(node_.memory().locate(block).value_or(Address{}).segment);
}

void Runtime::leave_nested() {
  try {
    barrier("a shmem_finalize that is not the last");
  } catch (const Error&) {
    if (!node_.survival().any_failed()) throw;
  }
}

bool Runtime::leave() {
  Survival& survival = node_.survival();
  bool whole = true;
  try {
    agree_to_leave();
  } catch (const Error&) {
    if (!survival.any_failed() && !(survival.active() && survival.released())) throw;
    survival.call_roll();
    whole = false;
  }
  node_.leave();
  if (shared_globals_were_replaced()) {
    log_line(node_.pe(),
             "the program has mapped other memory over global variables, and the PEs of its host "
             "kept reaching the old pages; set TRANSOM_GLOBALS=private");
  }
  if (settings_.stats) log_line(node_.pe(), node_.counters().line());
  return whole && !survival.any_failed();
}

void Runtime::agree_to_leave() {
  teams_.world().monitor().mark_finalizing();
  barrier("shmem_finalize");
  context_->quiet();
}

void Runtime::introduce() const {
  const bool first = node_.pe() == 0;
  if (first && (settings_.version || settings_.info)) {
    log_line(no_pe, "Transom " PACKAGE_VERSION ", OpenSHMEM 1.6");
  }
  if (first && settings_.info) log_line(no_pe, "settings:\n" + describe_settings(settings_));
  if (settings_.debug || (first && settings_.info)) {
    log_line(node_.pe(), node_.describe());
    log_line(node_.pe(), describe_huge_pages());
    const std::string& why = static_data().why_private;
    log_line(node_.pe(), why.empty() ? "its global variables are shared with the PEs of its host"
                                     : "its global variables are private: " + why);
  }
}

}  // namespace transom
