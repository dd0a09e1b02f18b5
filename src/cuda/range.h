// A heap by the driver's virtual memory calls. Unlike cuMemAlloc's blocks, it grows in place, and
// other processes map it by a descriptor that only the job's own sockets carry.
#pragma once

#include "cuda/device.h"
#include "cuda/gpu.h"

namespace transom::cuda {

class Range final : public GpuRange {
 public:
  Range(const OpenDevice& device, size_t capacity);
  ~Range() override;

  std::byte* base() const override;
  size_t size() const override { return ends_.back(); }
  Descriptor grow(size_t size) override;
  void attach(const Descriptor& piece, size_t size) override;
  void shrink(size_t size) noexcept override;

 private:
  CUmemAllocationProp properties() const;
  void map(CUmemGenericAllocationHandle piece, size_t size);

  const OpenDevice& device_;
  const Driver& driver_;
  size_t capacity_;
  CUdeviceptr base_ = 0;
  std::vector<size_t> ends_{0};  // of the pieces, after a leading 0
};

}  // namespace transom::cuda
