// A reserved range of addresses whose front is backed by a memfd that grows.
#pragma once

#include <cstddef>
#include <memory>

#include "base/owned.h"
#include "memory/private_after_fork.h"

namespace transom {

class Arena {
 public:
  // Reserves `capacity` bytes and backs none. The base is a multiple of `alignment`.
  Arena(const char* name, size_t capacity, size_t alignment);

  std::byte* base() const { return range_.data(); }
  size_t capacity() const { return range_.size(); }
  size_t size() const { return size_; }
  int descriptor() const { return file_.get(); }

  // Backs the first `size` bytes, a multiple of the page size, with real zeroed pages on the
  // caller's NUMA node. Throws with the limit and the cure, and then nothing has changed.
  void grow(size_t size);

  // Gives back the pages from `size` on.
  void shrink(size_t size) noexcept;

 private:
  Descriptor file_;
  Mapping range_;
  std::unique_ptr<PrivateAfterFork> fork_guard_;
  size_t size_ = 0;
};

}  // namespace transom
