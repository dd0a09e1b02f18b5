// How a context starts operations, and when their batches leave.
#include <algorithm>

#include "rma/context_guard.h"
#include "rma/endpoint_table.h"
#include "rma/request.h"

namespace transom {

// The operations go to one PE, with a fence before each but the first. The last one's urgency
// counts for all.
void Context::start_operations(int pe, std::span<RemoteOperation> operations, Request* request) {
  std::optional<Request> own;
  bool timed = false;
  bool filled_batch = false;
  {
    Guard guard(*this);
    Endpoint& target = endpoints_->choose(pe, operations, bursts_.is_streaming());
    const uint64_t batches_before = target.batches_sent();
    const std::optional<BurstVerdict> verdict = choose_urgency(target, operations);
    bool must_finish = false;
    for (const RemoteOperation& operation : operations) {
      if (&operation != operations.data()) target.fence();
      must_finish |= !target.start(operation) && operation.blocking;
    }
    if (verdict) hold_batch(target, pe, operations.back().urgency);
    add_to_lists(target);
    if (verdict == BurstVerdict::send_all) {
      release_batches();
      advance_endpoints();
    }
    timed = verdict.has_value();
    if (must_finish || target.is_full() || target.has_error()) [[unlikely]] {
      if (request == nullptr) request = &own.emplace(*this);
      request->begin(target, must_finish ? CompletionLevel::local : CompletionLevel::posted);
      guard.return_to_wait();
    } else if (bursts_.is_streaming()) {
      filled_batch = target.batches_sent() != batches_before;
    } else if (timed) {
      bursts_.end(Clock::now());
    }
  }
  if (filled_batch) resources_.services.engine.serve_between_batches();
  if (!own) return;
  wait(*own);
  if (!timed) return;
  const Guard guard(*this);
  has_waited = false;
  bursts_.end(Clock::now());
}

// Returns nothing if the operations are no part of a burst.
std::optional<BurstVerdict> Context::choose_urgency(Endpoint& target,
                                                    std::span<RemoteOperation> operations) {
  RemoteOperation& first = operations.front();
  RemoteOperation& last = operations.back();
  if (last.urgency != Urgency::soon) return std::nullopt;
  // A batch among large RDMA transfers would cost a round trip at each fence between the two.
  if (target.has_rdma() && first.kind < RemoteOperation::Kind::put_blocks &&
      first.size > small_payload) {
    bursts_.interrupt();
    last.urgency = Urgency::now;
    return std::nullopt;
  }
  const bool waited = std::exchange(has_waited, false);
  const BurstVerdict verdict =
      bursts_.is_streaming()
          ? BurstVerdict::stream
          : bursts_.begin(Clock::now(), waited, in_session_.load(std::memory_order_relaxed));
  const bool is_bulk =
      target.joins_burst(bursts_.burst_number()) && verdict == BurstVerdict::stream;
  const bool holds = verdict == BurstVerdict::hold || verdict == BurstVerdict::stream;
  last.urgency = is_bulk ? Urgency::bulk : holds ? Urgency::later : Urgency::now;
  // An add to a signal mostly travels in a message, and its data had better take the same way.
  if (&first != &last &&
      (is_bulk || (last.kind == RemoteOperation::Kind::atomic &&
                   !resources_.services.networks.nic_may_execute(last.remote, last.atomic)))) {
    first.urgency = Urgency::bulk;
  }
  return verdict;
}

void Context::hold_batch(Endpoint& target, int pe, Urgency urgency) {
  const bool is_bulk = urgency == Urgency::bulk;
  if ((is_bulk && endpoints_->open_batch(target, pe)) ||
      (urgency != Urgency::now && target.holds_batch())) {
    bursts_.hold(is_bulk);
    holder_ = std::this_thread::get_id();
  }
}

OpenBatches Context::allow_appends(int ranks, std::function<int(int pe)> rank_of) {
  if (shared_ || returns_errors_) return {};
  return endpoints_->allow_appends(ranks, std::move(rank_of));
}

void Context::continue_batch(int pe) {
  {
    const Guard guard(*this);
    Endpoint& target = endpoints_->in_use(pe);
    if (!bursts_.is_streaming()) {
      // The stream had ended, so that was the first operation of a new burst.
      has_waited = false;
      bursts_.begin(Clock::now(), true, false);
      target.close_batch();
      target.release_batch();
      target.advance();
      bursts_.end(Clock::now());
      return add_to_lists(target);
    }
    endpoints_->open_batch(target, pe);
    add_to_lists(target);
  }
  resources_.services.engine.serve_between_batches();
}

// For the program's thread, which is about to wait.
void Context::release_batches() {
  for (Endpoint* each : unsent_) {
    each->close_batch();
    each->release_batch();
  }
  if (bursts_.is_holding()) bursts_.release(Clock::now());
}

// For any thread that polls the engine.
void Context::review_batches() {
  using Review = BurstDetector::Review;
  ProgressEngine& engine = resources_.services.engine;
  if (!bursts_.is_holding()) {
    std::ranges::for_each(unsent_, &Endpoint::release_batch);
    if (watch_until_ && Clock::now() >= *watch_until_) {
      std::ranges::for_each(unsent_, &Endpoint::stop_watching_batch);
      watch_until_.reset();
    }
    return;
  }
  const auto now = Clock::now();
  Review review = Review::keep;
  // One thread's wait says nothing about the stream of another.
  const bool by_holder = holder_ == std::this_thread::get_id();
  if (engine.caller_waits() && (shared_ || by_holder)) {
    bursts_.release(now);
    review = Review::release;
  } else if (now >= bursts_.next_review()) {
    const bool grown = std::ranges::count_if(unsent_, &Endpoint::batch_has_grown) != 0;
    // If the holder polls and does not wait, it is between two batches of its stream.
    review = bursts_.review(now, grown || by_holder, unsent_.size());
  }
  if (review != Review::keep) std::ranges::for_each(unsent_, &Endpoint::release_batch);
  if (review != Review::release) return engine.poll_by(bursts_.next_review());
  std::ranges::for_each(unsent_, &Endpoint::interrupt_batch);
  // An append that has just missed the interrupt becomes visible to this thread long before then.
  watch_until_ = Clock::now() + BurstDetector::pause;
}

}  // namespace transom
