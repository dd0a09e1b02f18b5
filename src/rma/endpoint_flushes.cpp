// How an endpoint learns that its operations are complete, or have failed.
#include <algorithm>

#include "rma/endpoint.h"

namespace transom {

void Endpoint::begin(Flush& flush, CompletionLevel level) {
  close_batch();
  ++open_flushes_;
  flush = {this, level, started_, errors_reported_, level != CompletionLevel::posted};
  if (flush.blocks_queue) blocking_flushes_.push_back(&flush);
}

void Endpoint::unblock_queue(Flush& flush) {
  if (std::exchange(flush.blocks_queue, false)) std::erase(blocking_flushes_, &flush);
}

void Endpoint::end(Flush& flush) {
  unblock_queue(flush);
  --open_flushes_;
}

bool Endpoint::advance(Flush& flush) {
  const auto cover_everything = [&] {
    const uint64_t reported = flush.errors_reported;
    end(flush);
    begin(flush, CompletionLevel::remote);
    flush.errors_reported = reported;
  };
  if (peer_.health().failed()) {
    if (!abandon()) return false;
    cover_everything();
  } else {
    if (started_ - queue_.size() < flush.last_operation) return false;
    if (flush.level != CompletionLevel::posted && !complete(flush)) return false;
    // Whatever else was started must end before the caller hears of an error.
    if (errors_ > flush.errors_reported && flush.level != CompletionLevel::remote) {
      cover_everything();
      return false;
    }
  }
  if (flush.level >= CompletionLevel::local) {
    flushed_locally_ = std::max(flushed_locally_, flush.last_operation);
  }
  if (flush.level == CompletionLevel::remote) {
    flushed_remotely_ = std::max(flushed_remotely_, flush.last_operation);
  }
  end(flush);
  return flush.done = true;
}

// Asks each way that has work to say when that is done. Returns false if one has no room for that.
bool Endpoint::ask_for_completion(Flush& flush) {
  const bool remote = flush.level == CompletionLevel::remote;
  if (remote) {
    flushes_each_batch_ = batch_.empty() && batches_sent_ == batches_at_flush_ + 1;
    if (!batch_.empty() || (stream_ != nullptr && sender_.last > sender_.last_asked &&
                            sender_.last > stream_->answered())) {
      batch_.ask_for_reply();
    }
  }
  if (!send_batch()) return false;
  if ((unfinished_ways_ & rdma_ways) != 0 && !rdma_->flush(flush.level, flush.rdma)) return false;
  if (remote) batches_at_flush_ = batches_sent_;
  flush.posts = posts_;
  flush.reply = remote ? sender_.last : sender_.last_result;
  flush.sent = sender_.last_source;
  flush.stream_changes = stream_changes_;
  return flush.requested = true;
}

bool Endpoint::complete(Flush& flush) {
  if (has_lost_relay()) [[unlikely]] {
    leave_stream();
  }
  if (!flush.requested && !ask_for_completion(flush)) return false;
  const bool remote = flush.level == CompletionLevel::remote;
  if (!flush.rendezvous_done) {
    if ((remote ? transfers_.bytes_unfinished : transfers_.bytes_using_buffer) != 0) return false;
    flush.rendezvous_done = true;
    unblock_queue(flush);
  }
  if (flush.rdma.pending != 0 ||
      (stream_ != nullptr && flush.stream_changes == stream_changes_ &&
       (stream_->answered() < flush.reply || stream_->sent() < flush.sent))) {
    return false;
  }
  collect_refusals();
  // On a shared context another thread may have posted more meanwhile.
  if (remote && flush.posts == posts_) {
    unfinished_ways_ = ways_before_fence_ = 0;
    rdma_fence_is_due_ = false;
  }
  return true;
}

void Endpoint::collect_refusals() {
  if (stream_ == nullptr || (!stream_->may_have_refused(sender_) && !transfers_.refused))
      [[likely]] {
    return;
  }
  const ProgressEngine::Access access(services_.engine);
  const Status status = stream_->take_refusal(sender_);
  if (status != Status::ok) add_error(explain_refusal(peer_, status));
  if (transfers_.refused.exchange(false)) add_error(transfers_.cause);
}

// Drops all work for a peer that has failed. Returns whether its streams are closed, and every key
// that was lent for it is dead.
bool Endpoint::abandon() {
  batch_.interrupt();
  if (rdma_ != nullptr) rdma_->close(Connection::Closing::at_once);
  if (owns_stream_) stream_->close();
  fence_flush_.reset();
  if (relay_flush_) {
    relay_flush_->endpoint->end(*relay_flush_);
    relay_flush_.reset();
  }
  queue_.clear();
  batch_.mark_sent(batch_.unsent());
  // The thread that found the failure may still be using a buffer.
  const ProgressEngine::Access access(services_.engine);
  return peer_.failing && transfers_.bytes_unfinished == 0;
}

void Endpoint::add_error(const std::string& cause) {
  if (errors_++ == errors_reported_) error_ = cause;
}

std::optional<std::string> Endpoint::error_of(const Flush& flush) {
  if (peer_.health().failed()) return peer_.health().cause();
  if (errors_ == flush.errors_reported) return std::nullopt;
  errors_reported_ = errors_;
  return error_;
}

}  // namespace transom
