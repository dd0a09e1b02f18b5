// The lock of a context, which a private one seldom needs.
#pragma once

#include <algorithm>

#include "rma/context.h"
#include "rma/endpoint.h"

namespace transom {

// Gives one thread the endpoints. Nothing waits while it holds one. If operations are still
// unsent at its end, it schedules the context on the engine.
class Context::Guard : transom::Immovable {
 public:
  explicit Guard(Context& context) : context_(context), locked_(context.needs_mutex_) {
    if (!locked_) return;
    context.mutex_.lock();
    ++locks_held;
  }

  ~Guard() {
    Context& context = context_;
    // A thread that comes back to wait advances the queues itself. But some need the engine's
    // lock, which another thread that polls may hold nearly all the time.
    const bool leaves_work = returns_to_wait_
                                 ? std::ranges::any_of(context.unsent_, &Endpoint::needs_engine)
                                 : !context.unsent_.empty();
    if (!context.shared_) context.needs_mutex_ = context.is_task_ || leaves_work;
    if (leaves_work && !context.is_task_) context.become_task();
    if (!locked_) return;
    --locks_held;
    context.mutex_.unlock();
  }

  void return_to_wait() { returns_to_wait_ = true; }

 private:
  Context& context_;
  bool locked_;
  bool returns_to_wait_ = false;
};

}  // namespace transom
