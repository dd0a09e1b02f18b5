#include "debug/debugger.h"

#include <csignal>

#include "base/log.h"
#include "base/text.h"
#include "topology/system_files.h"

namespace transom {
namespace {

// Other tracers, such as strace, would pass the signal on, and it would kill the process.
bool has_debugger() {
  const uint64_t tracer = keyed_number(read_file("/proc/self/status"), "TracerPid:").value_or(0);
  if (tracer == 0) return false;
  const std::string name = read_file(concat("/proc/", tracer, "/comm"));
  return name.find("gdb") != name.npos || name.find("lldb") != name.npos;
}

}  // namespace

void stop_in_debugger(std::string_view cause) noexcept {
  try {
    if (!has_debugger()) return;
    log_line(no_pe, concat("stopping in the debugger: ", cause));
    raise(SIGTRAP);
  } catch (const std::exception&) {
    // The failure is reported as it is without a debugger.
  }
}

}  // namespace transom
