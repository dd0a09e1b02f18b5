// The classes of call that a profile tells apart.
#pragma once

#include <cstdint>

namespace transom {

enum class CallKind : uint8_t {
  // The data of these three comes from the other PE.
  get,
  get_nbi,
  atomic_fetch,

  put,
  atomic,           // that the caller does not wait for
  fetching_atomic,  // that it does
  ordering,         // fence and quiet
  other,

  // The time in these counts as waiting.
  wait,
  lock,
  one_way_collective,  // some members may leave it before others enter
  collective,
};

constexpr bool is_inbound(CallKind kind) { return kind <= CallKind::atomic_fetch; }
constexpr bool is_waiting(CallKind kind) { return kind >= CallKind::wait; }

}  // namespace transom
