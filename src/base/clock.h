// The clock of every timeout.
#pragma once

#include <chrono>

namespace transom {

using Clock = std::chrono::steady_clock;

}  // namespace transom
