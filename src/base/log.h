// Lines on stderr: "transom: PE 3: ...".
#pragma once

#include <string_view>

namespace transom {

inline constexpr int no_pe = -1;

// One write per line, past stdio, so that lines of different PEs do not mix and a thread that is
// stuck in stdio cannot hold a message up. With no_pe the line names no PE.
void log_line(int pe, std::string_view text) noexcept;

}  // namespace transom
