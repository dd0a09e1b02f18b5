// What a peer says of the job's end.
#pragma once

#include <cstdint>
#include <functional>

namespace transom {

enum class Ending : uint8_t { failure, exit, exit_confirmed };

// It runs on the progress thread. For Ending::exit it returns whether this PE can end by itself.
using EndingHandler = std::function<bool(Ending ending)>;

}  // namespace transom
