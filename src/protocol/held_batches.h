// A copy of GPU memory may block for as long as the program's kernels run. So from a request for
// the GPU heap on, a stream's requests wait here, in order, and the copier executes each batch that
// has such a request. All other frames go on meanwhile. The caller holds the engine's lock.
#pragma once

#include <deque>

#include "protocol/executor.h"

namespace transom {

class HeldBatches : Immovable {
 public:
  // Runs the rest of a batch's work, which may throw, and then sends its answers.
  using Resume = std::function<void(const std::function<void()>& rest)>;

  HeldBatches(const StreamResources& resources, int pe, Executor& executor, SendBuffer& answers,
              Resume resume)
      : resources_(resources),
        pe_(pe),
        executor_(executor),
        answers_(answers),
        resume_(std::move(resume)) {}

  bool is_holding() const { return !batches_.empty(); }

  // The arriving batch has a request for the GPU heap.
  void use(GpuStaging& gpu) { arriving().gpu = &gpu; }

  // Room for the next bytes of the requests.
  std::byte* extend(size_t size);
  void add(std::span<const std::byte> bytes) { copy_bytes(bytes, extend(bytes.size())); }
  void end_batch(const Header& end);

 private:
  struct Batch {
    std::vector<std::vector<std::byte>> parts{};
    GpuStaging* gpu = nullptr;
    std::optional<Header> end{};
  };

  Batch& arriving();
  void execute_ready();
  void give_to_copier(const Batch& batch);
  void finish_first();

  const StreamResources& resources_;
  int pe_;
  Executor& executor_;
  SendBuffer& answers_;
  Resume resume_;
  std::deque<Batch> batches_;
  size_t size_ = 0;
};

}  // namespace transom
