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

SendPool::SendPool(const Rails& rails, Progress& progress, QueueWatch& watch)
    : progress_(progress),
      watch_(watch),
      capacity_(pool_capacity(rails)),
      plain_below_(capacity_ / 2) {
  for (const Rail& rail : rails) completions_.emplace_back(rail, capacity_);
}

bool SendPool::poll() {
  bool moved = false;
  for (CompletionQueue& completions : completions_) {
    moved |= completions.poll([this](const ibv_wc& completion) {
      if (SendQueue* queue = queues_[completion.wr_id >> 32]) queue->complete(completion);
    });
  }
  return moved;
}

void SendPool::set_batching(bool batching) {
  batching_ = batching;
  plain_below_ = batching ? 0 : capacity_ / 2;
  if (!batching) post_chain();
}

void SendPool::chain(SendQueue& queue, const WorkRequest& request) {
  if (chained_to_ != &queue) post_chain();
  chained_to_ = &queue;
  Link& link = chain_[chain_length_++];
  link.request = request;
  if ((request.send.send_flags & IBV_SEND_INLINE) != 0) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): verbs holds pointers as integers
    std::copy_n(reinterpret_cast<const std::byte*>(request.buffer.addr), request.buffer.length,
                link.inline_data.begin());
    link.request.buffer.addr = reinterpret_cast<uintptr_t>(link.inline_data.data());
  }
  if (chain_length_ == chain_.size()) post_chain();
}

void SendPool::post_chain() {
  ibv_send_wr* first = nullptr;
  for (; chain_length_ > 0; --chain_length_) {
    ibv_send_wr& request = chain_[chain_length_ - 1].request.linked();
    request.next = std::exchange(first, &request);
  }
  if (first != nullptr) chained_to_->ring(*first);
}

SendQueue::SendQueue(SendPool& pool, const Rail& rail, unsigned rail_index, const Health& peer,
                     std::function<void(const std::string&)> on_failure)
    : pool_(pool),
      peer_(peer),
      on_failure_(std::move(on_failure)),
      counters_(rail.counters()),
      pair_(std::in_place, rail, pool.completions_[rail_index],
            std::min(rail.settings().queue_depth, std::max(pool.capacity_ / 2, 1U))),
      watched_(std::in_place, pool.watch_, *pair_, peer),
      first_id_(uint64_t{pool.queues_.size()} << 32),
      depth_(pair_->depth()),
      signal_interval_(std::max(depth_ / 4, 1U)) {
  pool.queues_.push_back(this);
  inline_write_.linked().send_flags = IBV_SEND_INLINE;
  inline_write_.send.wr_id = first_id_;  // it completes only by failing, which needs no ticket
}

SendQueue::~SendQueue() { close(); }

template <class Done>
void SendQueue::wait(Done&& done) {
  pool_.post_chain();
  const auto describe = [this] { return concat("the NIC of ", peer_.name(), " to answer"); };
  for (Backoff backoff(pool_.progress_);; backoff.pause(describe)) {
    if (pool_.poll()) backoff.reset();
    if (!pair_ || done()) return;
    if (peer_.failed()) {
      on_failure_(peer_.cause());
      pool_.poll();  // what the closed queues left must not take room that is now counted as free
      return;
    }
  }
}

SendQueue::Ticket SendQueue::post(WorkRequest& request, bool signal) {
  if (!has_room()) [[unlikely]] {
    wait([this] { return has_room(); });
  }
  if (!pair_) [[unlikely]] {
    return posted_;
  }
  take_ticket();
  request.send.wr_id = first_id_ | static_cast<uint32_t>(posted_);
  // Unsignalled requests hold their room until a later one on the same queue completes. These two
  // rules keep them from filling either a queue or the pool.
  const bool due =
      posted_ - signalled_ >= signal_interval_ || pool_.outstanding_ > pool_.capacity_ / 2;
  if (signal || due) {
    request.send.send_flags |= IBV_SEND_SIGNALED;
    signalled_ = posted_;
  }
  if (!counters_.enabled()) {
    plain_until_ = std::min(signalled_ + signal_interval_ - 1, completed_ + depth_);
  }
  counters_.add(Counter::work_requests);
  counters_.add(Counter::verbs_bytes, request.buffer.length);
  if (pool_.batching_) [[unlikely]] {
    pool_.chain(*this, request);
  } else {
    ring(request.linked());
  }
  return posted_;
}

void SendQueue::ring(ibv_send_wr& first) {
  if (!pair_) return;
  if (const int error = pair_->post(first)) [[unlikely]] {
    refuse(error);
  }
}

void SendQueue::break_down(const std::string& cause) {
  pool_.watch_.leave({&peer_, cause});
  on_failure_(cause);
}

void SendQueue::refuse(int error) noexcept {
  break_down(pair_->explain_refusal(error));
  FirstError().attempt([this] { pool_.poll(); });
}

void SendQueue::on_completion(Landing landing) {
  if (pair_) landings_.push_back(std::move(landing));
}

void SendQueue::solicit(Ticket ticket) {
  if (signalled_ < ticket && !reached(ticket)) {
    WorkRequest nudge = nudge_;
    post(nudge, true);
  }
  pool_.post_chain();
}

void SendQueue::await(Ticket ticket) {
  if (reached(ticket)) return;
  solicit(ticket);
  wait([&] { return reached(ticket); });
}

void SendQueue::complete(const ibv_wc& completion) {
  counters_.add(Counter::completions);
  if (completion.status != IBV_WC_SUCCESS) return break_down(pair_->explain(completion.status));
  const uint32_t count =
      static_cast<uint32_t>(completion.wr_id) - static_cast<uint32_t>(completed_);
  completed_ += count;
  pool_.outstanding_ -= count;
  if (completed_ == posted_) watched_->drained();
  for (; !landings_.empty() && reached(landings_.front().ticket); landings_.pop_front()) {
    const Landing& landing = landings_.front();
    std::copy_n(landing.from, landing.to.size(), landing.to.begin());
  }
}

void SendQueue::close() noexcept {
  watched_.reset();
  pair_.reset();
  plain_until_ = 0;
  pool_.queues_[first_id_ >> 32] = nullptr;
  if (pool_.chained_to_ == this) pool_.chain_length_ = 0;
  pool_.outstanding_ -= posted_ - completed_;
  completed_ = posted_;
  landings_.clear();
}

}  // namespace transom::verbs
