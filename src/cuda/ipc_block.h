// Implements IpcBuffer.
#pragma once

#include "cuda/device.h"

namespace transom::cuda {

class IpcBlock final : public IpcBuffer {
 public:
  // Allocates one, or opens another process's.
  IpcBlock(const OpenDevice& device, size_t size);
  IpcBlock(const OpenDevice& device, const Handle& handle);
  ~IpcBlock() override;

  std::byte* data() const override;
  Handle handle() const override;
  void never_free() override { release_ = nullptr; }

 private:
  const OpenDevice& device_;
  const Driver& driver_ = device_.driver();
  CUresult (*release_)(CUdeviceptr);
  CUdeviceptr address_ = 0;
};

}  // namespace transom::cuda
