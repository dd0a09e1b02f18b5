// The hang report of a start. It needs a thread, since MPI_Init waits without calling Transom.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "bootstrap/launcher.h"

namespace transom {

class StartupWatchdog {
 public:
  // Reports once if it lives for `seconds`; with 0, never. `call` must outlive it.
  StartupWatchdog(const char* call, double seconds);
  ~StartupWatchdog();

  // Once this is known better than from the environment.
  void set_rank(int rank, int size);

 private:
  std::mutex mutex_;
  std::condition_variable ended_;
  bool over_ = false;
  std::optional<LaunchedAs> place_ = launched_as();
  std::thread thread_;
};

}  // namespace transom
