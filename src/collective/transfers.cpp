#include "collective/transfers.h"

namespace transom {

Transfers::Transfers(Context& context, Progress& progress, const Members& members)
    : context_(context),
      progress_(progress),
      request_(context, [&members](int pe) { return members.rank_of(pe) >= 0; }) {}

// A transfer of GPU memory blocks. In the background that would hold up all other teams, and the
// progress thread too, so there the group has a thread for it.
template <class Start>
Async<> Transfers::run(bool uses_gpu, const Start& start) {
  request_.cover_gpu(uses_gpu);
  if (!uses_gpu || !in_background) {
    start();
    return Async<>(request_.is_pending() ? &request_ : nullptr);
  }
  on_gpu_.start([this, start] {
    current_call = "a nonblocking collective";
    start();
    if (request_.is_pending()) wait_for(progress_, request_);
  });
  return Async<>(&on_gpu_);
}

Async<> Transfers::put(Address to, const void* from, size_t size, int pe, Mode mode) {
  const bool uses_gpu = context_.involves_gpu(to, from);
  has_gpu_work_ |= uses_gpu && mode == Mode::nonblocking;
  return run(uses_gpu, [=, this] { context_.put(to, from, size, pe, mode, &request_); });
}

Async<> Transfers::get(void* to, Address from, size_t size, int pe, Mode mode) {
  const bool uses_gpu = context_.involves_gpu(from, to);
  has_gpu_work_ |= uses_gpu && mode == Mode::nonblocking;
  return run(uses_gpu, [=, this] { context_.get(to, from, size, pe, mode, &request_); });
}

Async<> Transfers::move_blocks(const Move& move, const Blocks& blocks) {
  return run(context_.involves_gpu(move.remote, move.local),
             [=, this] { context_.move_blocks(move, blocks, &request_); });
}

Async<> Transfers::finish() {
  return run(std::exchange(has_gpu_work_, false), [this] { context_.finish(&request_); });
}

Async<> Transfers::quiet() {
  return run(std::exchange(has_gpu_work_, false),
             [this] { context_.quiet(Context::every_pe, &request_); });
}

Async<> Transfers::call_driver(const std::function<void()>& work) { return run(true, work); }

void Transfers::OwnThread::start(std::function<void()> work) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(work));
  result_ = task->get_future();
  if (!thread_) thread_.emplace("transom-gpu");
  thread_->post([task] { (*task)(); });
}

Task::Status Transfers::OwnThread::advance() {
  if (result_.wait_for(Clock::duration::zero()) != std::future_status::ready)
    return Status::waiting;
  result_.get();
  return Status::finished;
}

}  // namespace transom
