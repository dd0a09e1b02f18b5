// A launcher waits for its daemon on a host that is cut off for as long as TCP keeps trying, which
// is a quarter of an hour after the job has ended.
#pragma once

#include <sys/types.h>

#include <chrono>

namespace transom {

// Returns when the launcher has ended. Ends it once a host has left its data unacknowledged for
// longer than an outage within `peer_timeout` could explain.
void watch_launcher(pid_t launcher, std::chrono::seconds peer_timeout);

}  // namespace transom
