// Hands a failing call to the debugger that watches this process.
#pragma once

#include <string_view>

namespace transom {

// Under gdb or lldb, prints `cause` and stops this thread. Otherwise it does nothing.
void stop_in_debugger(std::string_view cause) noexcept;

}  // namespace transom
