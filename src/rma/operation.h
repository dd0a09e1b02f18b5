// One-sided operations, as a context passes them on.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/atomic.h"
#include "base/blocks.h"
#include "memory/segment.h"

namespace transom {

// Whose context it is decides the size of its bounce ring, and whether it has sockets of its own.
enum class ContextUser : uint8_t {
  default_context,
  teams,
  one_thread,  // of several that may call at once
  other,
};

enum class SignalOp : uint8_t { set, add };

struct Signal {
  Address address;
  uint64_t value;
  SignalOp op;
};

// A put or a get, without its size.
struct Move {
  bool put;
  std::byte* local;
  Address remote;
  int pe;
  bool local_on_gpu = false;  // GpuRoute sets it for what the NIC moves in place

  static Move of_put(Address to, const void* from, int pe) {
    return {true, static_cast<std::byte*>(const_cast<void*>(from)), to, pe};
  }
  static Move of_get(void* to, Address from, int pe) {
    return {false, static_cast<std::byte*>(to), from, pe};
  }

  Move operator+(size_t bytes) const { return {put, local + bytes, remote + bytes, pe}; }
};

// When an operation that travels in a batch leaves.
enum class Urgency : uint8_t {
  now,
  soon,   // as the BurstDetector says; the context makes it one of the others
  later,  // with what follows it
  bulk,   // likewise, and if it is small it travels in a batch even where RDMA would reach
};

// What the next quiet must wait for on an operation's account. If its target dies later, the quiet
// fails only for that.
enum class QuietAwaits : uint8_t { nothing, result, write };

struct RemoteOperation {
  enum class Kind : uint8_t {
    put,
    set_signal,  // a put of atomic.operand, which needs no buffer
    get,
    atomic,  // `local` takes the old value, unless it is null
    put_blocks,
    get_blocks,
    items,  // for the queue whose tag is remote.offset; `size` may be 0
  };

  Kind kind;
  Address remote;
  std::byte* local = nullptr;
  size_t size = 0;
  Atomic atomic{};
  Blocks blocks{};  // `size` counts them
  Urgency urgency = Urgency::soon;
  QuietAwaits quiet_awaits = QuietAwaits::write;
  bool blocking = false;  // the caller will wait for it at once
  bool local_on_gpu = false;
  bool follows_fence = false;
  bool by_message = false;  // even where RDMA would reach
  bool needs_nic = false;   // only RDMA can carry it, where the NIC has its place
};

// The front of a remote range, as far as one route serves it.
struct RemoteRange {
  size_t size;
  bool by_rdma;
};

}  // namespace transom
