#include "bootstrap/startup_watchdog.h"

#include <system_error>

#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "debug/call_stack.h"

namespace transom {
namespace {

// The PEs cannot yet agree on who reports, so several do: any single PE may be the late one.
bool reports(LaunchedAs place) {
  return place.rank <= 1 || place.rank == place.size / 2 || place.rank == place.size - 1;
}

}  // namespace

StartupWatchdog::StartupWatchdog(const char* call, double seconds) {
  if (seconds == 0) return;
  const auto watch = [this, call, stack = CallStack(),
                      time = std::chrono::duration<double>(seconds)] {
    std::unique_lock lock(mutex_);
    if (ended_.wait_for(lock, time, [&] { return over_; }) || (place_ && !reports(*place_))) return;
    log_line(place_ ? place_->rank : no_pe,
             concat(call, " has waited ", Seconds{time},
                    " for the other PEs, and waits on; one may not have called it yet, or be "
                    "stopped, or its host may be silent, or MPI's network may drop large packets",
                    stack.called_at()));
  };
  const SignalsBlocked blocked;  // the thread inherits the mask
  try {
    thread_ = std::thread(watch);
  } catch (const std::system_error&) {
    // The progress thread will fail to start too, and say why.
  }
}

StartupWatchdog::~StartupWatchdog() {
  {
    const std::lock_guard lock(mutex_);
    over_ = true;
  }
  ended_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void StartupWatchdog::set_rank(int rank, int size) {
  const std::lock_guard lock(mutex_);
  place_ = {rank, size};
}

}  // namespace transom
