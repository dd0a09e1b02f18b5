// Prints the hang report for start-up. It needs a thread, since MPI_Init never calls Transom.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "bootstrap/launcher.h"

namespace transom {

class StartupWatchdog {
 public:
  // Reports once after `seconds`, or never if that is 0. `call` must outlive the watchdog.
  StartupWatchdog(const char* call, double seconds);
  ~StartupWatchdog();

  // Replaces the rank and size from the environment with those from the bootstrap.
  void set_rank(int rank, int size);

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  bool over_ = false;
  std::optional<LaunchedAs> place_ = launched_as();
  std::thread thread_;
};

}  // namespace transom
