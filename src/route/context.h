// A stream of one-sided operations, with its own ordering and completion. It picks each one's
// route. PEs are the world's and addresses are valid: callers check both. A failure throws.
#pragma once

#include <cstddef>

#include "base/atomic.h"
#include "base/mode.h"
#include "memory/segment.h"

namespace transom {

enum class SignalOp : uint8_t { set, add };

struct Signal {
  Address address;
  uint64_t value;
  SignalOp op;
};

class Context : Immovable {
 public:
  void put(Address to, const void* from, size_t size, int pe, Mode mode);
  void get(void* to, Address from, size_t size, int pe, Mode mode);

  // The old value goes to `old` unless that is null; then nothing is waited for.
  void atomic(Address word, const Atomic& atomic, void* old, int pe, Mode mode);

  // The signal lands after the data, and leaves at once. `size` may be 0.
  void put_signal(Address to, const void* from, size_t size, const Signal& signal, int pe,
                  Mode mode);

  // Waits until sources are free and results are there, but not for puts to arrive.
  void finish();

  // Inline, and no more than a CPU fence while only the mapped route has been used.
  void fence();
  void quiet();
  void quiet(int pe);

  // Between the two, small operations are gathered and sent together. Batches nest, and any wait
  // sends what was gathered.
  void start_batch();
  void stop_batch();
};

}  // namespace transom
