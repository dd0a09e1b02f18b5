// A group's one-sided operations, for its coroutines to await. They are those of Context.
#pragma once

#include <future>
#include <optional>

#include "collective/members.h"
#include "progress/async.h"
#include "progress/driver_thread.h"
#include "rma/request.h"

namespace transom {

// Each result must be awaited before the next call, even that of a nonblocking transfer: it may
// need room in the queue.
class Transfers : Immovable {
 public:
  // All groups share the context. Each waits only for its own members, so that a PE which is
  // stopped or has failed holds up no group without it.
  Transfers(Context& context, Progress& progress, const Members& members);

  Async<> put(Address to, const void* from, size_t size, int pe, Mode mode);
  Async<> get(void* to, Address from, size_t size, int pe, Mode mode);
  Async<> move_blocks(const Move& move, const Blocks& blocks);  // blocking
  Async<> finish();
  Async<> quiet();

  // For other `work` that blocks in the GPU's driver.
  Async<> call_driver(const std::function<void()>& work);
  const Context& context() const { return context_; }

  bool in_background = false;  // they are those of a nonblocking collective

 private:
  class OwnThread final : public Task {
   public:
    void start(std::function<void()> work);

   private:
    Status advance() override;
    std::string describe() const override { return "a transfer of GPU memory"; }

    std::future<void> result_;
    std::optional<DriverThread> thread_;  // on first use
  };

  template <class Start>
  Async<> run(bool uses_gpu, const Start& start);

  Context& context_;
  Progress& progress_;
  Request request_;
  bool has_gpu_work_ = false;  // nonblocking, since the last finish or quiet
  OwnThread on_gpu_;
};

}  // namespace transom
