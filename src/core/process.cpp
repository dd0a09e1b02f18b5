#include "core/process.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "core/flush.h"
#include "core/process_state.h"

namespace transom {

constinit Process process;

namespace {

Runtime* start_runtime(const char* call, Bootstrap& bootstrap, bool concurrent) {
  try {
    return new Runtime(bootstrap, concurrent, on_failure, on_peer_exit);
  } catch (const JobError& error) {
    flush_output();
    if (error.reports()) log_line(bootstrap.rank(), concat(call, ": ", error.what()));
    // The first PE to exit has the others killed, so none does before the cause is out.
    allgather(bootstrap, char{});
    _exit(EXIT_FAILURE);
  } catch (const std::exception& error) {
    flush_output();
    log_line(bootstrap.rank(), concat(call, ": ", error.what()));
    bootstrap.abort(EXIT_FAILURE);
    __builtin_unreachable();
  }
}

void start(const char* call, ThreadLevel level) {
  current_call = call;
  process.bootstrap = open_bootstrap().release();
  process.runtime = start_runtime(call, *process.bootstrap, level == ThreadLevel::multiple);
  process.level = level;
  if (!std::exchange(process.ever_started, true)) watch_exit_and_fork();
}

void check_not_forked() {
  if (process.forked) fail("a forked child is not a PE; only its parent may call OpenSHMEM");
}

}  // namespace

ThreadLevel initialize(const char* call, ThreadLevel requested) {
  check_not_forked();
  const std::lock_guard lock(process.mutex);
  if (process.depth++ == 0) start(call, requested);
  // The levels below `multiple` are alike to the library, so a later call can have any of them.
  process.level = std::max(process.level.load(), std::min(requested, ThreadLevel::serialized));
  return process.level;
}

void initialize_until_exit(const char* call) {
  if (process.finalizes_at_exit) return;
  initialize(call, ThreadLevel::serialized);
  process.finalizes_at_exit = true;
}

void finalize() {
  // Exit handlers get here, in a child that inherited them or after shmem_global_exit.
  if (process.forked || process.exiting_thread != 0) return;
  const std::lock_guard lock(process.mutex);
  current_call = "shmem_finalize";
  Runtime& current = runtime();
  if (--process.depth > 0) return current.leave_nested();
  if (!current.leave()) process.bereaved = true;
  delete process.runtime.exchange(nullptr);
  delete std::exchange(process.bootstrap, nullptr);
  process.finalizes_at_exit = false;
}

bool is_initialized() noexcept { return process.runtime != nullptr; }

bool pes_have_failed() noexcept {
  Runtime* current = process.runtime;
  return process.bereaved || (current != nullptr && current->node().survival().any_failed());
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
  if (process.ever_started) fail("called after the last shmem_finalize; call shmem_init again");
  fail("called before shmem_init; call shmem_init first");
}

}  // namespace transom
