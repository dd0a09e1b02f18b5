// Keeps a forked child's writes out of a memfd that its parent has mapped. The child reads the
// parent's pages until it writes to them: a copy as of the fork would double a heap.
#pragma once

#include <cstddef>

#include "base/owned.h"

namespace transom {

class PrivateAfterFork : Immovable {
 public:
  // The file is mapped at `base`, and both outlive this.
  PrivateAfterFork(int descriptor, std::byte* base);
  ~PrivateAfterFork();

 private:
  static void remap_all_in_child();

  int descriptor_;
  std::byte* base_;
};

}  // namespace transom
