// Implements GpuKernels with a module of PTX.
#pragma once

#include <atomic>

#include "cuda/ptx.h"
#include "cuda/stream.h"

namespace transom::cuda {

class Kernels final : public GpuKernels {
 public:
  explicit Kernels(const OpenDevice& device);
  ~Kernels() override;

  bool has(Operation operation) const override { return function_for(operation) != nullptr; }
  bool can_start() override;
  void run(Operation operation, const Fold& fold) override;

 private:
  static constexpr size_t element_count = static_cast<size_t>(Element::complex64) + 1;
  static constexpr size_t op_count = static_cast<size_t>(ReduceOp::prod) + 1;

  CUfunction function_for(Operation operation) const {
    return functions_[static_cast<size_t>(operation.op)][static_cast<size_t>(operation.element)];
  }
  void launch(Operation operation, const Fold& fold);
  bool is_idle() const;

  const OpenDevice& device_;
  const Driver& driver_;
  StreamHandle stream_;
  CUmodule module_ = nullptr;
  std::array<std::array<CUfunction, element_count>, op_count> functions_{};
  std::atomic<bool> is_held_up_ = false;  // the last trial has not been seen to end
};

}  // namespace transom::cuda
