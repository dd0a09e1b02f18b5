#include "rma/request.h"

#include "rma/context_guard.h"
#include "rma/endpoint_table.h"
#include "rma/gpu_route.h"

namespace transom {

std::string Request::describe() const {
  const Context::Guard guard(context_);
  return slowest_->describe();
}

void Request::begin(Endpoint& endpoint, CompletionLevel level) {
  pending_ = true;
  endpoint.begin(flushes_.emplace_back(), level);
}

void Request::begin_flush(CompletionLevel level, int pe) {
  pending_ = is_flush_ = true;
  if (pe == Context::every_pe) {
    for (Endpoint* each : context_.need_quiet_) {
      if (each->needs_quiet() && (!covers_ || covers_(each->peer().pe()) || each->has_relayed())) {
        begin(*each, level);
      }
    }
  } else {
    Endpoint* own = context_.endpoints_->find(pe);
    Endpoint* relay =
        own == nullptr || own->follows_relay() ? context_.endpoints_->find_relay(pe) : nullptr;
    for (Endpoint* each : {own, relay}) {
      if (each != nullptr && each->needs_quiet()) begin(*each, level);
    }
  }
  gpu_ = covers_gpu_ ? context_.gpu_route_.get() : nullptr;
  gpu_copies_ = covers_gpu_ ? context_.gpu_copies_ : 0;
}

Task::Status Request::advance() {
  {
    Context::Guard guard(context_);
    // The flushes go first, so that a batch takes the request for a reply with it.
    context_.release_batches();
    const bool moved = std::exchange(has_asked_, true) && context_.advance_endpoints();
    bool done = advance_flushes();
    if (done && !failures_.empty() && !is_flush_ && !context_.returns_errors_) {
      flushes_.clear();
      begin_flush(CompletionLevel::local, Context::every_pe);
      done = advance_flushes();
    }
    if (!done) {
      guard.return_to_wait();
      return moved ? Status::moved : Status::waiting;
    }
    context_.stop_being_task();
  }
  flushes_.clear();
  pending_ = has_asked_ = false;
  FirstError errors;
  for (const auto& failure : std::exchange(failures_, {})) {
    const bool returned = is_flush_ && context_.returns_errors_;
    errors.attempt([&] { returned ? context_.record_error(failure.first) : fail(failure.second); });
  }
  if (std::exchange(is_flush_, false)) errors.attempt([&] { finish_flush(); });
  errors.rethrow();
  return Status::finished;
}

// Returns whether all are done.
bool Request::advance_flushes() {
  slowest_ = nullptr;
  for (Endpoint::Flush& flush : flushes_) {
    if (flush.done || (slowest_ != nullptr && !flush.blocks_queue)) continue;
    Endpoint& target = *flush.endpoint;
    if (!target.advance(flush)) {
      if (slowest_ == nullptr) slowest_ = &target;
    } else if (std::optional<std::string> error = target.error_of(flush)) {
      context_.note_error(target);
      add_failure(target.peer().pe(), std::move(*error));
    }
    context_.add_to_lists(target);
  }
  return slowest_ == nullptr;
}

void Request::finish_flush() {
  FirstError error;
  if (GpuRoute* gpu = std::exchange(gpu_, nullptr)) {
    error.attempt([&] {
      context_.attempt_on_gpu([&] {
        gpu->wait();
        context_.resources_.gpus.flush();
      });
    });
  }
  context_.update_busy(gpu_copies_);
  error.rethrow();
}

}  // namespace transom
