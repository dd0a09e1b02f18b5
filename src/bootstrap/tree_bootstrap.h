// The bootstrap of every shmem_init but the first. MPI may have ended by then, so the PEs keep
// sockets from that first runtime, which join them in a binary tree.
#pragma once

#include <array>

#include "bootstrap/bootstrap.h"

namespace transom {

struct TreeSockets {
  static int parent_of(int pe) { return (pe - 1) / 2; }
  static int child_of(int pe, size_t index) { return 2 * pe + 1 + static_cast<int>(index); }

  Descriptor parent;
  std::array<Descriptor, 2> children;
};

class TreeBootstrap final : public Bootstrap {
 public:
  TreeBootstrap(Bootstrap& first, TreeSockets sockets)
      : first_(first), sockets_(std::move(sockets)) {}

  int rank() const override { return first_.rank(); }
  int size() const override { return first_.size(); }
  bool has_launcher() const override { return first_.has_launcher(); }

  // Throws if a neighbour in the tree has ended.
  void merge(std::span<std::byte> bytes) override;

  [[noreturn]] void abort(int status) override;

  // Closes the sockets, so that restarting PEs do not wait for this one. Calls no malloc.
  void close() noexcept { sockets_ = {}; }

 private:
  Bootstrap& first_;
  TreeSockets sockets_;
};

}  // namespace transom
