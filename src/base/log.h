// Lines on stderr: "transom: PE 3: ...".
#pragma once

#include <string_view>

namespace transom {

inline constexpr int no_pe = -1;

// Writes each line with one write(), bypassing stdio, so that lines of different PEs do not mix and
// a thread stuck in stdio cannot block the message. With no_pe the line names no PE.
void log_line(int pe, std::string_view text) noexcept;

}  // namespace transom
