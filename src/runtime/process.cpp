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
#include "debug/debugger.h"
#include "memory/program.h"
#include "runtime/flush.h"
#include "runtime/process_state.h"

namespace transom {

constinit Process process;
constinit thread_local bool inside_call = false;

namespace {

void report_failed_start(const char* call, const Bootstrap& bootstrap,
                         const std::exception& error) {
  const std::string cause = concat(call, ": ", error.what());
  stop_in_debugger(cause);
  log_line(bootstrap.rank(), cause + CallStack().called_at());
}

Runtime* start_runtime(const char* call, Bootstrap& bootstrap, bool concurrent) {
  try {
    Agreement agreement = agree_on_settings(bootstrap, process.generation != 0);
    process.generation =
        std::max<uint64_t>(process.generation + 1, agreement.any_pe_restarts ? 2 : 1);
    return new Runtime(bootstrap, std::move(agreement), concurrent, process.job, on_failure,
                       on_ending);
  } catch (const JobError& error) {
    flush_output();
    if (error.reports()) report_failed_start(call, bootstrap, error);
    // The launcher kills all PEs when one exits, so wait until the cause has been printed.
    allgather(bootstrap, char{});
    bootstrap.failed(EXIT_FAILURE);
    _exit(EXIT_FAILURE);
  } catch (const std::exception& error) {
    flush_output();
    report_failed_start(call, bootstrap, error);
    bootstrap.abort(EXIT_FAILURE);
    __builtin_unreachable();
  }
}

// The scope of a start, from before its first exchange.
class Start {
 public:
  explicit Start(const char* call)
      : call_(call), watchdog_(call, read_early_setting("TRANSOM_HANG_REPORT").hang_report) {
    if (pes_have_failed())
      fail("PEs of this job have failed, so it cannot start again; run a new job");
    current_call = call;
  }

  void among_all(ThreadLevel level) {
    if (process.tree == nullptr) {
      process.world = open_bootstrap().release();
    } else {
      process.world->restarted();
    }
    watchdog_.set_rank(process.world->rank(), process.world->size());
    process.bootstrap = process.world;
    run(process.tree != nullptr ? *process.tree : *process.world, level);
  }

  bool among(std::unique_ptr<Bootstrap> bootstrap, ThreadLevel level) {
    watchdog_.set_rank(bootstrap->rank(), bootstrap->size());
    if (!all_are_free(*bootstrap)) return false;
    ++process.depth;
    process.bootstrap = bootstrap.release();
    delete std::exchange(process.communicator, process.bootstrap);
    process.bootstrap->restarted();
    run(*process.bootstrap, level);
    return true;
  }

 private:
  bool all_are_free(Bootstrap& bootstrap) const {
    try {
      together(bootstrap, [&] {
        if (process.depth == 0) return;
        fail("rank ", bootstrap.rank(), " of the communicator is running as PE ",
             process.bootstrap->rank(), " of ", process.bootstrap->size(),
             ", with other PEs or in another order; call shmem_finalize first");
      });
      return true;
    } catch (const JobError& error) {
      if (error.reports())
        log_line(no_pe, concat(call_, ": ", error.what(), CallStack().called_at()));
      // A rank that returns may end the job, so wait until the cause has been printed.
      allgather(bootstrap, char{});
      return false;
    }
  }

  void run(Bootstrap& bootstrap, ThreadLevel level) const {
    mapped_table.program_cancels = find_import({"pthread_cancel"}).has_value();
    process.runtime = start_runtime(call_, bootstrap, level == ThreadLevel::multiple);
    bootstrap.started();
    runtime().local().when_gpu_opens(watch_exit_ahead_of_driver);
    process.level = level;
    if (!process.has_finalized) watch_exit_and_fork();
  }

  const char* call_;
  RuntimeStartup startup_;
  StartupWatchdog watchdog_;
};

// The levels below `multiple` are alike to the library, so a later call can have any of them.
ThreadLevel raise_level(ThreadLevel requested) {
  process.level = std::max(process.level.load(), std::min(requested, ThreadLevel::serialized));
  return process.level;
}

void check_not_forked() {
  if (process.forked) fail("a forked child is not a PE; only its parent may call OpenSHMEM");
}

}  // namespace

ThreadLevel initialize(const char* call, ThreadLevel requested) {
  check_not_forked();
  const CancellationBlocked uncancelled;
  const std::lock_guard lock(process.mutex);
  if (process.depth++ == 0) Start(call).among_all(requested);
  return raise_level(requested);
}

bool initialize_among(const char* call, ThreadLevel requested,
                      std::unique_ptr<Bootstrap> bootstrap) {
  check_not_forked();
  const CancellationBlocked uncancelled;
  const std::lock_guard lock(process.mutex);
  if (process.depth == 0 || !bootstrap->has_same_pes(*process.bootstrap)) {
    return Start(call).among(std::move(bootstrap), requested);
  }
  ++process.depth;
  raise_level(requested);
  return true;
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
  const bool needs_tree =
      process.depth == 1 && process.bootstrap == process.world && process.tree == nullptr;
  if (needs_tree) local.call_tree_parent();
  if (process.depth == 1) runtime().contexts().destroy_all();
  leave_once(runtime());
  if (process.depth > 0) return;
  if (needs_tree) process.tree = new TreeBootstrap(*process.world, local.take_tree_sockets());
  delete process.runtime.exchange(nullptr);
  process.started_once = false;
  process.has_finalized = true;
  process.bootstrap->finalized();
}

void forgo_restart() noexcept {
  if (process.tree != nullptr) process.tree->close();
}

bool is_initialized() noexcept { return process.runtime != nullptr; }

uint64_t generation() noexcept { return is_initialized() ? process.generation.load() : 0; }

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
  if (process.has_finalized) fail("called after the last shmem_finalize; call shmem_init again");
  fail("called before shmem_init; call shmem_init first");
}

}  // namespace transom
