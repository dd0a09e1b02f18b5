// transom-info --ask: what the PEs of a running job are doing.
#pragma once

#include <sys/types.h>

#include <string>

namespace transom {

// `process` is a PE on this host, or has one among its descendants, as a launcher does. Throws if
// none answers.
std::string ask_job(pid_t process);

}  // namespace transom
