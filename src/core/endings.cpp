// The ways in which a PE ends without a last finalize: a failure, an exit, and a peer's exit.
#include <pthread.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "core/flush.h"
#include "core/process_state.h"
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
static_assert(Node::exit_time > 2 * handler_time);

// Leaves the time to whoever is ending the job.
[[noreturn]] void await_the_end() {
  std::this_thread::sleep_for(Node::exit_time);
  _exit(EXIT_FAILURE);
}

[[noreturn]] void complete_exit() {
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
    Bootstrap* bootstrap = open_bootstrap().release();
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

void on_fork_in_child() {
  if (process.runtime.exchange(nullptr) == nullptr) return;
  process.forked = true;
  ContextTable::disable();
  close_watched_descriptors();
}

// With a status other than 0 the others may be anywhere, so nothing collective can be done; the
// launcher ends them.
void on_process_exit(int status, void* /*unused*/) {
  if (!is_initialized()) return;
  if (process.ending) await_the_end();
  process.exit_status = status & 0xff;
  process.exits_with_success = process.exit_status == 0;
  try {
    while (process.exits_with_success && process.finalizes_at_exit) finalize();
  } catch (const std::exception& error) {
    fail_job("exit", error);
  }
}

// It runs after the program's exit handlers and static destructors, any of which may finalize.
[[gnu::destructor]] void after_exit_handlers() {
  if (process.exiting_thread != 0 && !process.forked) complete_exit();
  if (!is_initialized()) return;
  if (!process.exits_with_success || runtime().node().survival().active()) {
    return runtime().node().say_farewell(
        concat("it exited with status ", process.exit_status, " without calling shmem_finalize"));
  }
  const Directory& directory = runtime().node().directory();
  fail_job("exit", Error(concat("the program ended without shmem_finalize, while others may need ",
                                directory.name_of(directory.pe()),
                                "; call it once for each shmem_init, or use shmem_global_exit")));
}

}  // namespace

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

// From here on, PEs that vanish are no news.
void on_peer_exit(Clock::duration time_left) {
  process.ending = true;
  flush_output();
  on_own_thread([time_left] {
    std::this_thread::sleep_for(time_left);
    _exit(EXIT_FAILURE);
  });
}

void watch_exit_and_fork() {
  // After the bootstrap's own exit handler, so as to run before it.
  if (on_exit(on_process_exit, nullptr) != 0 ||
      pthread_atfork(nullptr, nullptr, on_fork_in_child) != 0) {
    throw std::bad_alloc();
  }
}

// The caller ends as exit() would end it, and only then has the launcher kill the others.
void exit_job(int status) {
  Runtime& current = runtime();
  pid_t nobody = 0;
  if (!process.exiting_thread.compare_exchange_strong(nobody, gettid())) await_the_end();
  current_call = "shmem_global_exit";
  process.exit_status = status;
  process.ending = true;
  flush_output();
  current.node().announce_exit();
  // No peer will answer any more, so a handler that needs the runtime ends in fail_job().
  process.runtime = nullptr;
  std::thread([] {
    std::this_thread::sleep_for(handler_time);
    complete_exit();
  }).detach();
  std::exit(status);
}

void fail_job(const char* call, const std::exception& error) noexcept {
  const std::string cause = concat(call, ": ", error.what());
  if (process.forked) {
    // The buffered output is a copy of the parent's.
    log_line(no_pe, cause);
    _exit(EXIT_FAILURE);
  }
  if (process.exiting_thread == gettid()) complete_exit();
  const auto* common = dynamic_cast<const JobError*>(&error);
  if (common != nullptr && !common->reports()) {
    flush_output();
    std::this_thread::sleep_for(report_time);
  }
  if (process.ending.exchange(true)) await_the_end();
  if (process.bootstrap == nullptr) end_uninitialized(cause);
  end_with(cause);
}

}  // namespace transom
