// What the start and the endings of a process share, for process.cpp and endings.cpp alone.
#pragma once

#include <atomic>
#include <mutex>

#include "core/process.h"
#include "core/runtime.h"

namespace transom {

// No destructor may run at exit: the service thread is still there, and a forked child shares
// what the runtime owns.
struct Process {
  std::mutex mutex;  // of starting and finalizing
  unsigned depth = 0;
  Bootstrap* bootstrap = nullptr;
  std::atomic<Runtime*> runtime = nullptr;
  std::atomic<ThreadLevel> level = ThreadLevel::single;
  std::atomic<bool> ending = false;
  std::atomic<pid_t> exiting_thread = 0;  // in exit_job()
  int exit_status = 0;                    // what it or exit() was given
  bool ever_started = false;
  bool finalizes_at_exit = false;
  bool exits_with_success = false;
  bool forked = false;
  bool bereaved = false;
};

extern constinit Process process;

// The handlers of the process's Node.
void on_failure(Node& node, const std::string& cause);
void on_peer_exit(Clock::duration time_left);

// Once, after the first runtime has started.
void watch_exit_and_fork();

}  // namespace transom
