// Writes the kernels that run a Fold, as PTX. The driver compiles that, so nobody needs nvcc.
#pragma once

#include <optional>
#include <string>

#include "cuda/fold.h"

namespace transom::cuda {

// Operations that give the same bits have the same kernel.
struct KernelKind {
  ReduceOp op;
  char type;  // as in PTX: u, s or f
  unsigned bits;
  unsigned parts = 1;  // 2 for a complex number

  size_t width() const { return size_t{parts} * bits / 8; }
  std::string name() const;
};

// None for long double, which GPUs lack, and for what the element does not have.
std::optional<KernelKind> kernel_kind(Operation operation);

// What a module starts with, and one of its kernels.
std::string ptx_header();
std::string ptx_of(const KernelKind& kind);

}  // namespace transom::cuda
