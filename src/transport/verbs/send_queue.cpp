#include "transport/verbs/send_queue.h"

#include <algorithm>

namespace transom::verbs {
namespace {

unsigned pool_capacity(const Rails& rails) {
  unsigned capacity = std::max(2048U, 2 * rails.front().settings().queue_depth);
  for (const Rail& rail : rails) capacity = std::min<unsigned>(capacity, rail.limits().max_cqe);
  return capacity;
}

}  // namespace

SendPool::SendPool(const Rails& rails, QueueMonitor& monitor)
    : monitor_(monitor), capacity_(pool_capacity(rails)), signal_all_from_(capacity_ / 2) {
  for (const Rail& rail : rails) completions_.emplace_back(rail, capacity_);
}

bool SendPool::poll() {
  has_leftovers_ = false;
  bool moved = false;
  for (CompletionQueue& completions : completions_) {
    moved |= completions.poll([this](const ibv_wc& completion) {
      if (SendQueue* queue = queues_[completion.wr_id >> 32]) queue->complete(completion);
    });
  }
  return moved;
}

SendQueue::SendQueue(SendPool& pool, const Rail& rail, unsigned rail_index, unsigned longest,
                     Receiver& owner, Receiver& receiver)
    : pool_(pool),
      owner_(owner),
      counters_(rail.counters()),
      pair_(std::in_place, rail, pool.completions_[rail_index],
            std::min({longest, rail.settings().queue_depth, std::max(pool.capacity_ / 2, 1U)})),
      monitored_(std::in_place, pool.monitor_, *pair_, receiver),
      depth_(pair_->depth()),
      signal_interval_(std::max(depth_ / 4, 1U)) {}

void SendQueue::start() {
  first_id_ = uint64_t{pool_.queues_.size()} << 32;
  pool_.queues_.push_back(this);
  is_started_ = true;
}

SendQueue::Ticket SendQueue::post(WorkRequest& request, bool signal) {
  ++posted_;
  ++pool_.outstanding_;
  monitored_->posted();
  request.send.wr_id = first_id_ | static_cast<uint32_t>(posted_);
  // Unsignalled requests hold their room until a later one on the same queue completes. These two
  // rules keep them from filling either a queue or the pool.
  if (signal || posted_ - signalled_ >= signal_interval_ ||
      pool_.outstanding_ > pool_.signal_all_from_) {
    request.send.send_flags |= IBV_SEND_SIGNALED;
    signalled_ = posted_;
  }
  counters_.add(Counter::work_requests);
  counters_.add(Counter::verbs_bytes, request.buffer.length);
  if (const int error = pair_->post(request.linked())) [[unlikely]] {
    owner_.closed(pair_->explain_refusal(error), Fault::local);
  }
  return posted_;
}

void SendQueue::on_completion(CompletionAction action) {
  if (pair_) actions_.push_back(std::move(action));
}

bool SendQueue::solicit(Ticket ticket) {
  if (signalled_ >= ticket || reached(ticket)) return true;
  if (!has_room()) return false;
  WorkRequest request = solicitation_;
  post(request, true);
  return true;
}

void SendQueue::count(Ticket ticket, Completion& completion) {
  if (reached(ticket)) return;
  waiters_.emplace_back(ticket, &completion);
  ++completion.pending;
}

void SendQueue::complete(const ibv_wc& completion) {
  counters_.add(Counter::completions);
  if (completion.status != IBV_WC_SUCCESS) {
    return owner_.closed(pair_->explain(completion.status), pair_->fault_of(completion.status));
  }
  const uint32_t count =
      static_cast<uint32_t>(completion.wr_id) - static_cast<uint32_t>(completed_);
  completed_ += count;
  pool_.outstanding_ -= count;
  if (completed_ == posted_) monitored_->drained();
  for (; !actions_.empty() && reached(actions_.front().ticket); actions_.pop_front()) {
    const CompletionAction& action = actions_.front();
    std::copy_n(action.from, action.to.size(), action.to.begin());
  }
  release_waiters();
}

void SendQueue::release_waiters() {
  std::erase_if(waiters_, [&](const auto& waiter) {
    const auto [ticket, completion] = waiter;
    if (!reached(ticket)) return false;
    --completion->pending;
    return true;
  });
}

void SendQueue::close() noexcept {
  if (!pair_) return;
  monitored_.reset();
  pair_.reset();
  depth_ = 0;
  stop();
}

void SendQueue::stop() noexcept {
  if (!std::exchange(is_started_, false)) return;
  pool_.queues_[first_id_ >> 32] = nullptr;
  pool_.has_leftovers_ |= posted_ != completed_;
  pool_.outstanding_ -= posted_ - completed_;
  completed_ = posted_;
  actions_.clear();
  release_waiters();
}

}  // namespace transom::verbs
