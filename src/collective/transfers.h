// A group's one-sided operations, for its coroutines to await. They are those of Context.
#pragma once

#include "collective/members.h"
#include "progress/async.h"
#include "rma/request.h"

namespace transom {

// Each result must be awaited before the next call, even that of a nonblocking transfer: it may
// need room in the queue.
class Transfers : Immovable {
 public:
  // All groups share the context. Each waits only for its own members, so that a PE which is
  // stopped or has failed holds up no group without it.
  Transfers(Context& context, const Members& members)
      : context_(context),
        request_(context, [&members](int pe) { return members.rank_of(pe) >= 0; }) {}

  Async<> put(Address to, const void* from, size_t size, int pe, Mode mode) {
    context_.put(to, from, size, pe, mode, &request_);
    return pending();
  }

  Async<> get(void* to, Address from, size_t size, int pe, Mode mode) {
    context_.get(to, from, size, pe, mode, &request_);
    return pending();
  }

  // It blocks.
  Async<> move_blocks(const Move& move, const Blocks& blocks) {
    context_.move_blocks(move, blocks, &request_);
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
