// Process-wide state, shared only by process.cpp and endings.cpp.
#pragma once

#include <atomic>
#include <mutex>

#include "bootstrap/tree_bootstrap.h"
#include "runtime/process.h"
#include "runtime/runtime.h"

namespace transom {

// No destructor may run at exit: the progress thread may still be there, and a forked child shares
// what the runtime owns.
struct Process {
  static constexpr int not_exiting = -1;

  std::mutex mutex;  // held while starting or finalizing
  std::atomic<unsigned> depth = 0;
  Bootstrap* bootstrap = nullptr;     // of the latest start: one of the next two
  Bootstrap* world = nullptr;         // from the first start of all the launcher's processes on
  Bootstrap* communicator = nullptr;  // of the latest initialize_among() that started a runtime
  TreeBootstrap* tree = nullptr;      // from the world's first finalize on
  std::atomic<Runtime*> runtime = nullptr;
  std::atomic<uint64_t> generation = 0;
  std::atomic<ThreadLevel> level = ThreadLevel::single;
  JobState job;
  std::atomic<pid_t> exiting_thread = 0;       // the thread in exit_job()
  std::atomic<pid_t> finalizing_thread = 0;    // the thread that finalizes inside exit()
  std::atomic<int> exit_status = not_exiting;  // as passed to exit_job() or exit()
  bool started_once = false;                   // initialize_once() started the current runtime
  bool has_finalized = false;
  bool forked = false;
  bool lost_peers = false;
};

extern constinit Process process;

// Undoes one initialize(); the caller holds the mutex. After the last, no peer needs the runtime.
void leave_once(Runtime& runtime);

// If an exit handler calls this before the exit status is known, schedules finalize() to run right
// after that handler and returns true.
bool finalize_once_exit_status_is_known();

// The handlers of the process's LocalPe.
void on_failure(LocalPe& local, const std::string& cause);
bool on_ending(Ending ending);

// Installs the exit and fork handlers. Call this once, after the first runtime has started.
void watch_exit_and_fork();

// Installs an exit handler that runs before the CUDA driver's. Call this once that has started.
void watch_exit_ahead_of_driver();

}  // namespace transom
