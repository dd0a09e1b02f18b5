// A group's one-sided operations, for its coroutines to await. They are those of Context.
#pragma once

#include "progress/async.h"
#include "rma/request.h"

namespace transom {

// Each result must be awaited before the next call, even that of a nonblocking transfer: it may
// need room in the queue.
class Transfers : Immovable {
 public:
  explicit Transfers(Context& context) : context_(context), request_(context) {}

  Async<> put(Address to, const void* from, size_t size, int pe, Mode mode) {
    context_.put(to, from, size, pe, mode, &request_);
    return pending();
  }

  Async<> get(void* to, Address from, size_t size, int pe, Mode mode) {
    context_.get(to, from, size, pe, mode, &request_);
    return pending();
  }

  // Puts `data`, and then sets a flag for which `pe` is sure to wait.
  Async<> signal(int pe, Address flag, uint64_t value, Address landing,
                 std::span<const std::byte> data) {
    const Signal signal{.address = flag, .value = value, .op = SignalOp::set, .awaited = true};
    context_.put_signal(landing, data.data(), data.size(), signal, pe, Mode::blocking, &request_);
    return pending();
  }

  Async<> finish() {
    context_.finish(&request_);
    return pending();
  }

  Async<> quiet() {
    context_.quiet(Context::every_pe, &request_);
    return pending();
  }

 private:
  Async<> pending() { return Async<>(request_.is_pending() ? &request_ : nullptr); }

  Context& context_;
  Request request_;
};

}  // namespace transom
