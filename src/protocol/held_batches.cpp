#include "protocol/held_batches.h"

#include "protocol/gpu_staging.h"

namespace transom {
namespace {

void replay(const std::vector<std::vector<std::byte>>& parts, Executor& executor) {
  FrameReader reader(executor);
  for (const std::vector<std::byte>& part : parts) reader.feed(part);
}

}  // namespace

HeldBatches::Batch& HeldBatches::arriving() {
  return batches_.empty() || batches_.back().end ? batches_.emplace_back() : batches_.back();
}

std::byte* HeldBatches::extend(size_t size) {
  constexpr size_t longest_batch = BatchMemory::largest + max_payload;
  if ((size_ += size) > held_window + 2 * longest_batch) {
    fail("it makes requests faster than the GPU takes them");
  }
  constexpr size_t longest_part = 64 * KiB;
  auto& parts = arriving().parts;
  if (parts.empty() || parts.back().size() + size > longest_part) parts.emplace_back();
  parts.back().resize(parts.back().size() + size);
  return parts.back().data() + parts.back().size() - size;
}

void HeldBatches::end_batch(const Header& end) {
  arriving().end = end;
  if (batches_.size() > resources_.credits + 1)
    fail("it makes more requests than it has credits for");
  if (batches_.size() == 1) execute_ready();
}

// Up to the next batch for the GPU. So a stream holds requests only while its peer awaits the reply
// to such a batch, and knows that it must keep to the window.
void HeldBatches::execute_ready() {
  while (!batches_.empty() && batches_.front().end) {
    if (batches_.front().gpu != nullptr) return give_to_copier(batches_.front());
    replay(batches_.front().parts, executor_);
    finish_first();
  }
}

void HeldBatches::give_to_copier(const Batch& batch) {
  struct Outcome {
    SendBuffer answers;
    Status status = Status::ok;
    FirstError error;
  };
  const auto outcome = std::make_shared<Outcome>();
  const auto execute = [this, &batch, outcome] {
    outcome->error.attempt([&] {
      Executor executor(resources_, pe_, outcome->answers, batch.gpu);
      replay(batch.parts, executor);
      outcome->status = executor.settle();
    });
  };
  const auto answer = [this, outcome] {
    outcome->error.rethrow();
    executor_.send_results();
    answers_.append(outcome->answers);
    if (outcome->status != Status::ok) executor_.refuse(outcome->status);
    finish_first();
    execute_ready();
  };
  batch.gpu->post(pe_, execute, [this, answer] { resume_(answer); });
}

void HeldBatches::finish_first() {
  const Batch& batch = batches_.front();
  executor_.take(batch.end.value_or(Header{}), {});
  for (const std::vector<std::byte>& part : batch.parts) size_ -= part.size();
  batches_.pop_front();
}

}  // namespace transom
