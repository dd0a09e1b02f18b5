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
#include "core/flush.h"
#include "core/process_state.h"
#include "memory/program.h"
#include "transport/poller.h"

namespace transom {
namespace {

using namespace std::chrono_literals;

// How long a PE leaves to the one that reports their common failure.
constexpr auto report_time = 3s;
// How long the exit handlers of a PE that calls shmem_global_exit may take.
constexpr auto handler_time = 5s;
// How long the program's threads have to meet a failure, and so to name their call in its report.
constexpr auto meeting_time = 50ms;
// How long a PE lives on when another has failed, so that the report gets out first.
constexpr auto stay_time = 1s;
// Longer than shmem_global_exit needs to end the job.
constexpr auto exit_time = 15s;
static_assert(exit_time > 2 * handler_time);

// Leaves the time to whoever is ending the job.
[[noreturn]] void await_the_end() {
  std::this_thread::sleep_for(exit_time);
  _exit(EXIT_FAILURE);
}

// In shmem_global_exit: whether every PE ends by itself, so that the launcher need not kill any.
std::atomic<bool> all_quit = false;

[[noreturn]] void quit(int status) {
  static std::atomic<bool> quitting = false;
  if (quitting.exchange(true)) await_the_end();
  flush_output();
  process.bootstrap->finalized();
  _exit(status);
}

[[noreturn]] void complete_exit() {
  if (all_quit) quit(process.exit_status);
  flush_output();
  process.bootstrap->abort(process.exit_status);
  __builtin_unreachable();
}

[[noreturn]] void end_with(const std::string& cause) {
  flush_output();
  if (Runtime* current = process.runtime) current->node().end_job(cause);
  log_line(no_pe, cause);
  _exit(EXIT_FAILURE);
}

// Every PE has most likely made the same mistake, so the first gets a head start in reporting it.
[[noreturn]] void end_uninitialized(const std::string& cause) {
  flush_output();
  try {
    Bootstrap* bootstrap =
        process.bootstrap != nullptr ? process.bootstrap : open_bootstrap().release();
    if (bootstrap->rank() != 0) std::this_thread::sleep_for(report_time);
    log_line(bootstrap->rank(), cause);
    bootstrap->abort(EXIT_FAILURE);
  } catch (const std::exception&) {
    log_line(no_pe, cause);
  }
  _exit(EXIT_FAILURE);
}

// The service thread must go on serving: other PEs ask it for the right to report.
template <class Work>
void on_own_thread(const Work& work) {
  try {
    std::thread(work).detach();
  } catch (const std::system_error&) {
    work();
  }
}

// A program that no launcher started may start again in a child.
void on_fork_in_child() {
  const CancellationBlocked uncancelled;
  forgo_restart();
  if (process.runtime.exchange(nullptr) == nullptr && !process.bootstrap->has_launcher()) return;
  process.forked = true;
  ContextTable::disable();
  close_watched_descriptors();
}

void note_exit_status(int status) {
  if (!process.forked && process.exiting_thread == 0) process.exit_status = status & 0xff;
}

// Exit handlers run from the last registered to the first, so one of the program's may call
// shmem_finalize before any of ours has seen the status. But exit() starts by destroying the
// thread's thread-local objects, and a handler that is registered then is the last.
struct ExitStatusWatch {
  ~ExitStatusWatch() {
    on_exit([](int status, void*) { note_exit_status(status); }, nullptr);
  }
};

// At load, that is the thread that returns from main.
[[gnu::constructor]] void watch_exit_of_this_thread() { thread_local const ExitStatusWatch watch; }

// Its exit handlers may still call the library, if a library's constructor registered them.
thread_local bool finalized_at_exit = false;

// Nothing is deleted, since other threads may use the runtime until the process is gone.
void finalize_at_exit(Runtime& runtime) {
  current_call = "shmem_finalize (at exit)";
  process.finalizing_thread = gettid();
  flush_output();
  try {
    for (; process.depth > 1; --process.depth) runtime.leave_nested();
    runtime.contexts().complete_all(program_has_one_thread());
    leave_once(runtime);
  } catch (const std::exception& error) {
    fail_job(current_call, error);
  }
  process.ending = true;
  process.runtime = nullptr;
  finalized_at_exit = true;
  process.bootstrap->finalized();
}

// It runs after the program's exit handlers and static destructors, any of which may finalize.
[[gnu::destructor(101)]] void after_exit_handlers() {
  if (process.forked || process.bootstrap == nullptr) return;
  const CancellationBlocked uncancelled;
  if (process.exiting_thread != 0) complete_exit();
  const int status = process.exit_status;
  if (Runtime* current = process.runtime) {
    if (process.ending) await_the_end();
    // After a failure the others may be anywhere, so nothing collective can be done. Nor can it if
    // a signal handler has called exit() in the middle of another call.
    const std::unique_lock lock(process.mutex, std::try_to_lock);
    if (status != 0 || !lock || inside_call) {
      return current->node().say_farewell(
          concat("it exited with status ", status, " before it had finalized"));
    }
    finalize_at_exit(*current);
  }
  forgo_restart();
  process.bootstrap->exits(status);
}

void on_process_exit(int status, void* /*unused*/) {
  note_exit_status(status);
  if (is_initialized() && process.ending) await_the_end();
  // No exit handler of this program's can finalize, so the end need not wait for them.
  if (!process.forked && process.exiting_thread == 0 && process.bootstrap->is_profiled() &&
      !(is_initialized() && find_import({"shmem_finalize", "pshmem_finalize"}))) {
    after_exit_handlers();
  }
}

bool is_exit(const void* return_address) {
  Dl_info place{};
  return dladdr(static_cast<const char*>(return_address) - 1, &place) != 0 &&
         place.dli_sname != nullptr && std::strcmp(place.dli_sname, "exit") == 0;
}

}  // namespace

// Only threads with an ExitStatusWatch learn the status in time. On another, the call stack shows
// that exit() is running, and a handler that is registered now runs next and gets the status.
bool finalize_once_exit_status_is_known() {
  if (process.exit_status != Process::not_exiting) return false;
  std::array<void*, 64> frames{};
  const int depth = backtrace(frames.data(), frames.size());
  const auto finalize_now = [](int status, void* /*unused*/) {
    note_exit_status(status);
    try {
      finalize();
    } catch (const std::exception& error) {
      fail_job("shmem_finalize", error);
    }
  };
  return std::any_of(frames.begin(), frames.begin() + depth, is_exit) &&
         on_exit(finalize_now, nullptr) == 0;
}

void on_failure(Node& node, const std::string& cause) {
  if (process.ending) return;
  node.progress().interrupt(cause,
                            [](const std::string& why) { fail_job(current_call, Error(why)); });
  on_own_thread([&node, cause] {
    std::this_thread::sleep_for(meeting_time);
    if (process.ending.exchange(true)) return;
    flush_output();
    node.end_job(concat(is_initialized() ? "while computing: " : "shmem_init: ", cause));
  });
}

// From here on, closed connections are no errors.
bool on_ending(Ending ending) {
  process.ending = true;
  if (ending == Ending::exit_confirmed) {
    if (process.exiting_thread != 0) return true;
    // The job's status is that of the PE that called shmem_global_exit.
    on_own_thread([] {
      while (!is_initialized())
        std::this_thread::sleep_for(1ms);  // the start may still be using MPI
      quit(EXIT_SUCCESS);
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

// The caller ends as exit() would end it. Where a PE cannot end by itself, as its program may be
// inside MPI, the caller then has the launcher kill the others.
void exit_job(int status) {
  const CancellationBlocked uncancelled;
  Runtime& current = runtime();
  pid_t nobody = 0;
  if (!process.exiting_thread.compare_exchange_strong(nobody, gettid())) await_the_end();
  current_call = "shmem_global_exit";
  process.exit_status = status;
  process.ending = true;
  flush_output();
  all_quit = current.node().announce_exit() && process.bootstrap->can_quit();
  if (all_quit) current.node().confirm_exit();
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
  const std::string cause = concat(call, ": ", error.what());
  if (process.forked) {
    // The buffered output is a copy of the parent's.
    log_line(no_pe, cause);
    _exit(EXIT_FAILURE);
  }
  if (process.exiting_thread == gettid()) complete_exit();
  if (finalized_at_exit) {
    flush_output();
    log_line(
        process.bootstrap->rank(),
        concat(call, ": this exit handler runs after Transom has ended; register it with atexit"));
    _exit(EXIT_FAILURE);
  }
  const auto* common = dynamic_cast<const JobError*>(&error);
  // A thread that is still at work when main returns loses its peers, which is no error.
  const bool overtaken = process.finalizing_thread != 0 && process.finalizing_thread != gettid();
  if (overtaken || (common != nullptr && !common->reports())) {
    flush_output();
    std::this_thread::sleep_for(report_time);
  }
  if (process.ending.exchange(true)) await_the_end();
  const bool between_runtimes = process.depth == 0 && !is_initialized();
  if (process.bootstrap == nullptr || between_runtimes) end_uninitialized(cause);
  end_with(cause);
}

}  // namespace transom
