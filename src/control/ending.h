// News of the job's end.
#pragma once

#include <cstdint>
#include <functional>

namespace transom {

enum class Ending : uint8_t {
  failure,
  exit,
  exit_confirmed,
  reported,     // this PE has printed the cause of a failure, which ends every PE
  silent_host,  // this PE has reported one, and nobody can tell that host's PEs to end
};

// A peer's news comes on the progress thread. For Ending::exit it returns whether this PE can end
// by itself.
using EndingHandler = std::function<bool(Ending ending)>;

}  // namespace transom
