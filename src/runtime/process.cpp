#include "runtime/process.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/settings_table.h"
#include "base/signals.h"
#include "bootstrap/startup_watchdog.h"
#include "debug/call_stack.h"
#include "memory/program.h"
#include "runtime/flush.h"
#include "runtime/process_state.h"

namespace transom {

constinit Process process;
constinit thread_local bool inside_call = false;

namespace {

Runtime* start_runtime(const char* call, Bootstrap& bootstrap, bool concurrent) {
  try {
    return new Runtime(bootstrap, concurrent, process.job, on_failure, on_ending);
  } catch (const JobError& error) {
    flush_output();
    if (error.reports())
      log_line(bootstrap.rank(), concat(call, ": ", error.what(), CallStack().called_at()));
    // The launcher kills all PEs when one exits, so wait until the cause has been printed.
    allgather(bootstrap, char{});
    _exit(EXIT_FAILURE);
  } catch (const std::exception& error) {
    flush_output();
    log_line(bootstrap.rank(), concat(call, ": ", error.what(), CallStack().called_at()));
    bootstrap.abort(EXIT_FAILURE);
    __builtin_unreachable();
  }
}

void start(const char* call, ThreadLevel level) {
  if (process.lost_peers)
    fail("PEs of this job have failed, so it cannot start again; run a new job");
  current_call = call;
  mapped_table.program_cancels = find_import({"pthread_cancel"}).has_value();
  const RuntimeStartup startup;
  StartupWatchdog watchdog(call, read_early_setting("TRANSOM_HANG_REPORT").hang_report);
  const bool first = process.tree == nullptr;
  if (first) {
    process.bootstrap = open_bootstrap().release();
  } else {
    process.bootstrap->restarted();
  }
  Bootstrap& bootstrap = first ? *process.bootstrap : *process.tree;
  watchdog.set_rank(bootstrap.rank(), bootstrap.size());
  process.runtime = start_runtime(call, bootstrap, level == ThreadLevel::multiple);
  runtime().local().when_gpu_opens(watch_exit_ahead_of_driver);
  process.level = level;
  if (first) watch_exit_and_fork();
}

void check_not_forked() {
  if (process.forked) fail("a forked child is not a PE; only its parent may call OpenSHMEM");
}

}  // namespace

ThreadLevel initialize(const char* call, ThreadLevel requested) {
  check_not_forked();
  const CancellationBlocked uncancelled;
  const std::lock_guard lock(process.mutex);
  if (process.depth++ == 0) start(call, requested);
  // The levels below `multiple` are alike to the library, so a later call can have any of them.
  process.level = std::max(process.level.load(), std::min(requested, ThreadLevel::serialized));
  return process.level;
}

void initialize_once(const char* call) {
  if (process.started_once) return;
  initialize(call, ThreadLevel::serialized);
  process.started_once = true;
}

void leave_once(Runtime& runtime) {
  if (--process.depth > 0) return runtime.leave_nested();
  if (!runtime.leave()) process.lost_peers = true;
}

void finalize() {
  // Skip the collective finalize when an exit handler calls this in a forked child, after
  // shmem_global_exit, or while this PE exits with a failure.
  if (process.forked || process.exiting_thread != 0 || process.exit_status > 0) return;
  if (inside_call || finalize_once_exit_status_is_known()) return;
  const CancellationBlocked uncancelled;
  const InsideCall inside;
  const std::lock_guard lock(process.mutex);
  if (process.depth == 0) return;
  current_call = "shmem_finalize";
  LocalPe& local = runtime().local();
  const bool needs_tree = process.depth == 1 && process.tree == nullptr;
  if (needs_tree) local.call_tree_parent();
  if (process.depth == 1) runtime().contexts().destroy_all();
  leave_once(runtime());
  if (process.depth > 0) return;
  if (needs_tree) process.tree = new TreeBootstrap(*process.bootstrap, local.take_tree_sockets());
  delete process.runtime.exchange(nullptr);
  process.started_once = false;
  process.bootstrap->finalized();
}

void forgo_restart() noexcept {
  if (process.tree != nullptr) process.tree->close();
}

bool is_initialized() noexcept { return process.runtime != nullptr; }

bool pes_have_failed() noexcept {
  Runtime* current = process.runtime;
  return process.lost_peers || (current != nullptr && current->local().membership().any_failed());
}

ThreadLevel thread_level() {
  runtime();
  return process.level;
}

Runtime& runtime() {
  if (Runtime* current = process.runtime) [[likely]] {
    return *current;
  }
  check_not_forked();
  if (process.tree != nullptr) fail("called after the last shmem_finalize; call shmem_init again");
  fail("called before shmem_init; call shmem_init first");
}

}  // namespace transom
