// Implements CopyStream with a CUDA stream.
#pragma once

#include <atomic>

#include "cuda/device.h"
#include "cuda/gpu.h"

namespace transom::cuda {

class StreamHandle : Immovable {
 public:
  explicit StreamHandle(const OpenDevice& device);
  ~StreamHandle();

  const OpenDevice& device() const { return device_; }
  CUstream get() const { return stream_; }

  // Completes the copies of all its users, whose waits then succeed even if the driver has ended.
  void drain();
  void note_copy() { is_drained_.store(false, std::memory_order_relaxed); }
  bool is_drained() const { return is_drained_; }

 private:
  const OpenDevice& device_;
  CUstream stream_ = nullptr;
  std::atomic<bool> is_drained_ = false;
};

// Several may share a handle.
class Stream final : public CopyStream {
 public:
  Stream(std::shared_ptr<StreamHandle> handle, Counters& counters);
  ~Stream() override;

  void copy(void* to, const void* from, size_t size) override;
  void copy_blocks(void* to, const void* from, const Blocks& blocks) override;
  void wait() override;
  void copy_and_wait(void* to, const void* from, size_t size) override;

 private:
  // These two need the device to be current.
  void issue(void* to, const void* from, size_t size);
  void complete();
  void count_copy();

  std::shared_ptr<StreamHandle> handle_;
  const OpenDevice& device_ = handle_->device();
  const Driver& driver_ = device_.driver();
  CUstream stream_ = handle_->get();
  Counters& counters_;
  // The number of copies issued to the driver, and the number that a wait has completed.
  std::atomic<uint64_t> issued_ = 0;
  std::atomic<uint64_t> completed_ = 0;
};

}  // namespace transom::cuda
