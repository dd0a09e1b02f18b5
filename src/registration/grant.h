// How the NIC reaches some memory.
#pragma once

#include <cstdint>

namespace transom {

enum class Grant : uint8_t { unregistered, pinned, on_demand, staged };

}  // namespace transom
