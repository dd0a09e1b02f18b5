// The ways in which a PE ends without a last finalize: a failure, an exit, and a peer's exit.
#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/thread_checker.h"
#include "bootstrap/launcher.h"
#include "control/reporter.h"
#include "debug/call_stack.h"
#include "debug/debugger.h"
#include "memory/program.h"
#include "progress/poller.h"
#include "runtime/flush.h"
#include "runtime/process_state.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

// How long a PE waits for another PE to report a failure that both have met.
constexpr auto report_time = 3s;
// How long the exit handlers of a PE that calls shmem_global_exit may take.
constexpr auto handler_time = 5s;
// How long to wait for a program thread to meet a failure, so that the report can name its call.
constexpr auto naming_time = 50ms;
// The same for a thread that is known to be in a wait, and so lacks only a core.
constexpr auto longest_naming_time = 2s;
static_assert(longest_naming_time < report_time);
// How long a PE delays its exit after another PE has failed, so that the report is printed first.
constexpr auto stay_time = 1s;
// Longer than shmem_global_exit needs to end the job.
constexpr auto exit_time = 15s;
static_assert(exit_time > 2 * handler_time);

// Sleeps while another thread or PE ends the job, and exits if that takes too long.
[[noreturn]] void await_the_end() {
  std::this_thread::sleep_for(exit_time);
  _exit(EXIT_FAILURE);
}

// In shmem_global_exit: whether every PE ends by itself, so that the launcher need not kill any.
std::atomic<bool> all_quit = false;
// Otherwise, under srun: the reporter that tells the others to end once the exit handlers have run.
std::atomic<Reporter*> dismisses_others = nullptr;

[[noreturn]] void quit(int status) {
  static std::atomic<bool> quitting = false;
  if (quitting.exchange(true)) await_the_end();
  flush_output();
  process.bootstrap->finalized();
  process.bootstrap->exits(EXIT_SUCCESS);  // the PEs have agreed to end, whatever the status
  _exit(status);
}

[[noreturn]] void complete_exit() {
  if (all_quit) quit(process.exit_status);
  flush_output();
  // Slurm answers MPI_Abort with SIGKILL, and srun then returns 137 whatever the status was.
  if (Reporter* reporter = dismisses_others.exchange(nullptr)) {
    try {
      if (reporter->announce_exit(Ending::exit_confirmed)) _exit(process.exit_status);
    } catch (const std::exception&) {
      // The launcher ends those that were not told.
    }
  }
  process.bootstrap->abort(process.exit_status);
  __builtin_unreachable();
}

[[noreturn]] void end_with(const std::string& cause) {
  flush_output();
  if (Runtime* current = process.runtime) current->local().reporter().abort_job(cause);
  log_line(no_pe, cause + CallStack().called_at());
  process.bootstrap->failed(EXIT_FAILURE);
  _exit(EXIT_FAILURE);
}

// Every PE has most likely made the same mistake, so the others wait for PE 0 to report it.
[[noreturn]] void end_uninitialized(const std::string& cause) {
  flush_output();
  try {
    Bootstrap* bootstrap =
        process.bootstrap != nullptr ? process.bootstrap : open_bootstrap().release();
    if (bootstrap->rank() != 0) std::this_thread::sleep_for(report_time);
    log_line(bootstrap->rank(), cause + CallStack().called_at());
    bootstrap->abort(EXIT_FAILURE);
  } catch (const std::exception&) {
    log_line(no_pe, cause);
  }
  _exit(EXIT_FAILURE);
}

// Keeps `work` off the progress thread, which must answer other PEs' requests to report.
template <class Work>
void on_own_thread(const Work& work) {
  try {
    std::thread(work).detach();
  } catch (const std::system_error&) {
    work();
  }
}

// A forked child is no PE, but may call shmem_init if there is no runtime and no launcher.
void on_fork_in_child() {
  const CancellationBlocked uncancelled;
  forgo_restart();
  if (process.runtime.exchange(nullptr) == nullptr && !process.bootstrap->has_launcher()) return;
  process.forked = true;
  ContextTable::disable();
  Queues::disable();
  close_watched_descriptors();
}

void note_exit_status(int status) {
  if (!process.forked && process.exiting_thread == 0) process.exit_status = status & 0xff;
}

// Exit handlers run newest first, so a handler of the program may call shmem_finalize before ours
// has seen the status. But exit() first destroys the thread's thread-local objects, and a handler
// that this destructor registers is the newest.
struct ExitStatusWatch {
  ~ExitStatusWatch() {
    on_exit([](int status, void*) { note_exit_status(status); }, nullptr);
  }
};

// As a constructor, this runs on the main thread.
[[gnu::constructor]] void watch_exit_of_this_thread() { thread_local const ExitStatusWatch watch; }

// Exit handlers that a library's constructor registered may still call Transom after this is set.
thread_local bool finalized_at_exit = false;

// Undoes every initialize() but the first, completes the contexts, and takes the `last_step`.
void leave_at_exit(Runtime& runtime, void (*last_step)(Runtime&)) {
  current_call = "shmem_finalize (at exit)";
  process.finalizing_thread = gettid();
  flush_output();
  try {
    for (; process.depth > 1; --process.depth) runtime.leave_nested();
    // Some of Transom's threads start late, and so do the GPU driver's.
    runtime.contexts().complete_all(program_has_one_thread({"transom-", "cuda"}));
    last_step(runtime);
  } catch (const std::exception& error) {
    fail_job(current_call, error);
  }
}

// Nothing is deleted, since other threads may use the runtime until the process is gone.
void finalize_at_exit(Runtime& runtime) {
  leave_at_exit(runtime, leave_once);
  process.job.apply(JobEvent::exit);
  process.runtime = nullptr;
  finalized_at_exit = true;
  process.bootstrap->finalized();
}

void leave_early(LocalPe& local, int status) {
  local.reporter().leave_early(
      concat("it exited with status ", status, " before it had finalized"));
  // There may be no PE left to report it, and the ranks that are not PEs must end too.
  if (!process.bootstrap->from_communicator() || local.membership().active()) return;
  flush_output();
  process.bootstrap->failed(status > 0 ? status : EXIT_FAILURE);
}

// Runs after the program's exit handlers and static destructors, any of which may finalize.
[[gnu::destructor(101)]] void after_exit_handlers() {
  if (process.forked || process.bootstrap == nullptr) return;
  const CancellationBlocked uncancelled;
  if (process.exiting_thread != 0) complete_exit();
  const int status = process.exit_status;
  if (Runtime* current = process.runtime) {
    if (process.job.is_ending()) await_the_end();
    // Skip the collective finalize after a failure, when other PEs may be in any call, and when a
    // signal handler has called exit() inside another call.
    const std::unique_lock lock(process.mutex, std::try_to_lock);
    if (status != 0 || !lock || inside_call) {
      return leave_early(current->local(), status);
    }
    finalize_at_exit(*current);
  }
  forgo_restart();
  process.bootstrap->exits(status);
}

void on_process_exit(int status, void* /*unused*/) {
  HiddenFromTsan::end_all();
  note_exit_status(status);
  if (is_initialized() && process.job.is_ending()) await_the_end();
  // Finalize now, while the profiler is still alive, unless a later exit handler may finalize.
  if (!process.forked && process.exiting_thread == 0 && process.bootstrap->is_profiled() &&
      !(is_initialized() && find_import({"shmem_finalize", "pshmem_finalize"}))) {
    after_exit_handlers();
  }
}

// With the static library nothing is imported, and then only start_pes tells.
bool leaves_finalize_to_exit() {
  return !find_import({"shmem_finalize", "pshmem_finalize"}) &&
         (process.started_once || find_import({"shmem_init", "shmem_init_thread"}));
}

// Slower PEs need this one's driver for as long as they use its GPU heap, and its own copies may
// still be under way. If a later exit handler may finalize, only those can be completed. The
// finalize at exit comes later in any case, since older exit handlers may still call Transom.
void before_driver_exits(int status, void* /*unused*/) {
  note_exit_status(status);
  if (process.forked || process.exiting_thread != 0) return;
  const CancellationBlocked uncancelled;
  const std::unique_lock lock(process.mutex, std::try_to_lock);
  Runtime* current = process.runtime;
  if (current == nullptr || !lock) return;
  current->local().stop_pinning();
  if (process.exit_status != 0 || inside_call || process.job.is_ending()) return;
  if (!current->gpus().in_use()) return;  // an earlier runtime installed this handler
  if (current->heap(SegmentId::gpu).is_open() && leaves_finalize_to_exit()) {
    leave_at_exit(*current, [](Runtime& runtime) { runtime.leave_gpu_heap(); });
  }
  current->gpus().gpu().drain_streams();
}

bool is_exit(const void* return_address) {
  Dl_info place{};
  return dladdr(static_cast<const char*>(return_address) - 1, &place) != 0 &&
         place.dli_sname != nullptr && std::strcmp(place.dli_sname, "exit") == 0;
}

bool exit_is_on_stack() {
  std::array<void*, 64> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  return std::any_of(frames.begin(), frames.begin() + depth, is_exit);
}

}  // namespace

// A look at the stack takes microseconds. But exit() first destroys the thread's own objects, so
// while one of those lives, the last look still holds.
bool is_exiting() noexcept {
  thread_local bool may_be_in_exit = true;
  struct Watch {
    Watch() { may_be_in_exit = false; }
    ~Watch() { may_be_in_exit = true; }
  };
  if (process.exit_status != Process::not_exiting) return true;
  if (!may_be_in_exit) return false;
  if (exit_is_on_stack()) return true;
  thread_local const Watch watch;
  return false;
}

// Only threads with an ExitStatusWatch learn the exit status in time. Other threads look for exit()
// on the call stack, and register a handler, which runs next and receives the status.
bool finalize_once_exit_status_is_known() {
  if (process.exit_status != Process::not_exiting) return false;
  const auto finalize_now = [](int status, void* /*unused*/) {
    note_exit_status(status);
    try {
      finalize();
    } catch (const std::exception& error) {
      fail_job("shmem_finalize", error);
    }
  };
  return exit_is_on_stack() && on_exit(finalize_now, nullptr) == 0;
}

void on_failure(LocalPe& local, const std::string& cause) {
  if (process.job.is_ending()) return;
  local.progress().interrupt(cause,
                             [](const std::string& why) { fail_job(current_call, Error(why)); });
  on_own_thread([&local, cause] {
    // By turns and not by the clock, since a pause of the whole host gives that thread no chance.
    auto turns = longest_naming_time / naming_time;
    do {
      std::this_thread::sleep_for(naming_time);
    } while (local.progress().has_long_wait() && --turns > 0);
    if (!process.job.apply(JobEvent::claim_report)) return;
    flush_output();
    local.reporter().abort_job(
        concat(is_initialized() ? "while computing: " : "shmem_init: ", cause));
  });
}

bool on_ending(Ending ending) {
  if (ending == Ending::reported) {
    process.bootstrap->failed(EXIT_FAILURE);
    return true;
  }
  if (ending == Ending::silent_host) {
    process.bootstrap->lost_host();
    // srun would wait for that host's tasks until Slurm takes the host for down.
    if (launched_by_srun()) process.bootstrap->abort(EXIT_FAILURE);
    return true;
  }
  if (ending == Ending::exit_confirmed) {
    if (process.exiting_thread != 0) return true;
    // The job's status is that of the PE that called shmem_global_exit.
    on_own_thread([] {
      while (!is_initialized())
        std::this_thread::sleep_for(1ms);  // shmem_init may still be using MPI
      if (process.bootstrap->can_quit()) quit(EXIT_SUCCESS);
      // The program may be inside MPI, so MPI must stay as it is.
      flush_output();
      _exit(EXIT_SUCCESS);
    });
    return true;
  }
  flush_output();
  on_own_thread([ending] {
    std::this_thread::sleep_for(ending == Ending::failure ? stay_time : exit_time);
    _exit(EXIT_FAILURE);
  });
  return process.bootstrap->can_quit();
}

void watch_exit_and_fork() {
  watch_exit_of_this_thread();
  if (on_exit(on_process_exit, nullptr) != 0 ||
      pthread_atfork(nullptr, nullptr, on_fork_in_child) != 0) {
    throw std::bad_alloc();
  }
}

void watch_exit_ahead_of_driver() {
  if (on_exit(before_driver_exits, nullptr) != 0) throw std::bad_alloc();
}

// The caller ends through exit(). If some PE cannot end by itself, because its program may be
// inside MPI, the caller then has the launcher kill the other PEs, or under srun tells them to
// exit. Only the launcher can end ranks that are not PEs.
void exit_job(int status) {
  const CancellationBlocked uncancelled;
  HiddenFromTsan::end_all();
  Runtime& current = runtime();
  pid_t nobody = 0;
  if (!process.exiting_thread.compare_exchange_strong(nobody, gettid())) await_the_end();
  current_call = "shmem_global_exit";
  process.exit_status = status;
  process.job.apply(JobEvent::exit);
  flush_output();
  all_quit =
      current.local().reporter().announce_exit(Ending::exit) && process.bootstrap->can_quit();
  if (all_quit) current.local().reporter().announce_exit(Ending::exit_confirmed);
  if (!all_quit && launched_by_srun() && !process.bootstrap->from_communicator())
    dismisses_others = &current.local().reporter();
  current.local().stop_pinning();
  // No peer will answer any more, so a handler that needs the runtime ends in fail_job().
  process.runtime = nullptr;
  std::thread([] {
    std::this_thread::sleep_for(handler_time);
    complete_exit();
  }).detach();
  std::exit(status);
}

void fail_job(const char* call, const std::exception& error) noexcept {
  const CancellationBlocked uncancelled;
  HiddenFromTsan::end_all();
  const std::string cause = concat(call, ": ", error.what());
  if (process.forked) {
    // Do not flush: the buffered output is a copy of the parent's.
    log_line(no_pe, cause + CallStack().called_at());
    _exit(EXIT_FAILURE);
  }
  if (process.exiting_thread == gettid()) complete_exit();
  if (finalized_at_exit) {
    flush_output();
    log_line(
        process.bootstrap->rank(),
        concat(call, ": this exit handler runs after Transom has ended; register it with atexit",
               CallStack().called_at()));
    _exit(EXIT_FAILURE);
  }
  const auto* common = dynamic_cast<const JobError*>(&error);
  // A thread that still runs when main returns loses its peers. Delay its report, so that the
  // process can exit normally first.
  const bool outlives_main =
      process.finalizing_thread != 0 && process.finalizing_thread != gettid();
  if (outlives_main || (common != nullptr && !common->reports())) {
    flush_output();
    std::this_thread::sleep_for(report_time);
  }
  if (!process.job.apply(JobEvent::claim_report)) await_the_end();
  stop_in_debugger(cause);
  const bool between_runtimes = process.depth == 0 && !is_initialized();
  if (process.bootstrap == nullptr || between_runtimes) end_uninitialized(cause);
  end_with(cause);
}

}  // namespace transom
