// Implements CopyStream with a CUDA stream.
#pragma once

#include <atomic>

#include "cuda/device.h"
#include "cuda/gpu.h"

namespace transom::cuda {

class Stream final : public CopyStream {
 public:
  Stream(const OpenDevice& device, Counters& counters);
  ~Stream() override;

  void copy(void* to, const void* from, size_t size) override;
  void copy_blocks(void* to, const void* from, const Blocks& blocks) override;
  void wait() override;

 private:
  const OpenDevice& device_;
  const Driver& driver_;
  Counters& counters_;
  CUstream stream_ = nullptr;
  // The number of copies issued to the driver, and the number that a wait has completed.
  std::atomic<uint64_t> issued_ = 0;
  std::atomic<uint64_t> completed_ = 0;
};

}  // namespace transom::cuda
