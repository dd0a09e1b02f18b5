// A wait for operations of one context, as a task. It asks all their endpoints and then waits once.
// Once begun it must be advanced to its end, and may then be used again.
#pragma once

#include <functional>
#include <list>
#include <vector>

#include "rma/context.h"
#include "rma/endpoint.h"

namespace transom {

class Request final : public Task, Immovable {
 public:
  // What it does for every PE, it does only for those that it `covers`, if that is given.
  using Filter = std::function<bool(int pe)>;
  explicit Request(Context& context, Filter covers = {})
      : context_(context), covers_(std::move(covers)) {}

  bool is_pending() const { return pending_; }

  // Whether a flush waits for the context's copies of GPU memory, which blocks.
  void cover_gpu(bool covers) { covers_gpu_ = covers; }

  // It throws only when no operation of the context uses a buffer any more, since the caller may
  // free those next. A context that returns errors waits for those to the failed PE only.
  Status advance() override;
  std::string describe() const override;

 private:
  friend class Context;

  // These three need the context's guard.
  void begin(Endpoint& endpoint, CompletionLevel level);
  // Adds the endpoint of `pe`, or of every PE, if it has unfinished work; and the GPU's copies.
  void begin_flush(CompletionLevel level, int pe);
  bool advance_flushes();

  void add_failure(int pe, std::string cause) {
    failures_.emplace_back(pe, std::move(cause));
    pending_ = true;
  }
  void finish_flush();

  Context& context_;
  Filter covers_;
  bool covers_gpu_ = true;
  bool pending_ = false;
  bool has_asked_ = false;
  // A quiet or fence, whose errors a context may return. Otherwise it is one operation's wait.
  bool is_flush_ = false;
  std::list<Endpoint::Flush> flushes_;
  const Endpoint* slowest_ = nullptr;
  std::vector<std::pair<int, std::string>> failures_;  // by PE
  GpuRoute* gpu_ = nullptr;
  uint64_t gpu_copies_ = 0;
};

}  // namespace transom
