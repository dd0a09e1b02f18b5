// Implements GpuKernels with a module of PTX.
#pragma once

#include <mutex>

#include "cuda/ptx.h"
#include "cuda/range.h"
#include "cuda/stream.h"

namespace transom::cuda {

class Kernels final : public GpuKernels {
 public:
  explicit Kernels(const OpenDevice& device);
  ~Kernels() override;

  bool has(Operation operation) const override { return function_for(operation) != nullptr; }
  bool try_to_run(Operation operation, const Fold& fold) override;

 private:
  static constexpr size_t op_count = static_cast<size_t>(ReduceOp::prod) + 1;

  CUfunction function_for(Operation operation) const {
    return functions_[static_cast<size_t>(operation.op)][static_cast<size_t>(operation.element)];
  }
  void launch(Operation operation, const Fold& fold);
  bool ends_soon() const;
  bool give_up();
  void copy_word(void* to, const void* from) const;
  bool is_idle() const;
  Gate* gate() const { return reinterpret_cast<Gate*>(gate_memory_->base()); }

  const OpenDevice& device_;
  const Driver& driver_;
  StreamHandle stream_;
  StreamHandle gate_stream_;
  std::unique_ptr<Range> gate_memory_;
  CUmodule module_ = nullptr;
  std::array<std::array<CUfunction, element_count>, op_count> functions_{};

  std::mutex mutex_;         // over the gate and these two
  uint64_t ticket_ = 0;      // of the last launch; it is even
  bool is_held_up_ = false;  // that one was given up, and has not been seen to end
};

}  // namespace transom::cuda
