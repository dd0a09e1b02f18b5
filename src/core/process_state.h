// What the start and the endings of a process share, for process.cpp and endings.cpp alone.
#pragma once

#include <atomic>
#include <mutex>

#include "bootstrap/tree_bootstrap.h"
#include "core/process.h"
#include "core/runtime.h"

namespace transom {

// No destructor may run at exit: the service thread may still be there, and a forked child shares
// what the runtime owns.
struct Process {
  static constexpr int not_exiting = -1;

  std::mutex mutex;  // of starting and finalizing
  std::atomic<unsigned> depth = 0;
  Bootstrap* bootstrap = nullptr;  // from the first start on
  TreeBootstrap* tree = nullptr;   // from the first finalize on
  std::atomic<Runtime*> runtime = nullptr;
  std::atomic<ThreadLevel> level = ThreadLevel::single;
  std::atomic<bool> ending = false;
  std::atomic<pid_t> exiting_thread = 0;       // in exit_job()
  std::atomic<pid_t> finalizing_thread = 0;    // in exit(), for a program that did not finalize
  std::atomic<int> exit_status = not_exiting;  // what it or exit() was given
  bool started_once = false;                   // by initialize_once(), and still running
  bool forked = false;
  bool bereaved = false;
};

extern constinit Process process;

// With the mutex: undoes one initialize(). After the last, no peer needs the runtime any more.
void leave_once(Runtime& runtime);

// Returns true if it is called by an exit handler that cannot know the status, and will finalize
// right after that handler.
bool finalize_once_exit_status_is_known();

// The handlers of the process's Node.
void on_failure(Node& node, const std::string& cause);
bool on_ending(Ending ending);

// Once, after the first runtime has started.
void watch_exit_and_fork();

}  // namespace transom
