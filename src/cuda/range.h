// A heap built on the driver's virtual memory calls. Unlike a cuMemAlloc block it grows in place,
// and other processes map it by a descriptor, which only the job's own sockets carry.
#pragma once

#include "cuda/device.h"
#include "cuda/gpu.h"

namespace transom::cuda {

class Range final : public GpuRange {
 public:
  Range(const OpenDevice& device, size_t capacity);
  ~Range() override;

  std::byte* base() const override;
  Descriptor commit(Interval piece) override;
  void attach(Interval piece, const Descriptor& memory) override;
  void release(size_t offset) noexcept override;

 private:
  CUmemAllocationProp properties() const;
  void map(Interval piece, CUmemGenericAllocationHandle memory);

  const OpenDevice& device_;
  const Driver& driver_;
  size_t capacity_;
  CUdeviceptr base_ = 0;
  std::map<size_t, size_t> pieces_;  // offset -> size
};

}  // namespace transom::cuda
