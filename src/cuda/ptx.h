// Writes the kernels that run a Fold, as PTX. The driver compiles that, so nobody needs nvcc.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cuda/fold.h"

namespace transom::cuda {

// Two words of GPU memory, by which the CPU gives up a launch that has not begun. Each block sets
// `begun` to the launch's ticket, and then reads `order`. It waits while that is the ticket, and
// ends at once if it is the ticket plus 1.
struct Gate {
  uint64_t begun;
  uint64_t order;
};

// The parameter of every kernel.
struct Launch {
  Fold fold;
  Gate* gate;
  uint64_t ticket;
};

// Operations that give the same bits have the same kernel.
struct KernelKind {
  ReduceOp op;
  char type;  // as in PTX: u, s or f
  unsigned bits;

  size_t width() const { return bits / 8; }
  std::string name() const;
};

// None for long double, which GPUs lack; for complex products, whose infinities C recovers by rules
// that only the CPU has; and for what the element does not have.
std::optional<KernelKind> kernel_kind(Operation operation);

// What a module starts with, and one of its kernels.
std::string ptx_header();
std::string ptx_of(const KernelKind& kind);

}  // namespace transom::cuda
