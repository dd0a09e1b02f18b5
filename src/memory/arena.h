// A reserved range of addresses, backed by a memfd that has pages only where they were committed.
#pragma once

#include <cstddef>

#include "base/interval.h"
#include "base/owned.h"

namespace transom {

class Arena {
 public:
  // Reserves `capacity` bytes of addresses, without memory, at a multiple of `alignment`. A forked
  // child does not inherit the range.
  Arena(const char* name, size_t capacity, size_t alignment);

  std::span<std::byte> range() const { return range_.range(); }
  std::byte* base() const { return range_.data(); }
  size_t capacity() const { return range_.size(); }
  int descriptor() const { return file_.get(); }

  // Backs uncommitted pages with zeroed memory on the caller's NUMA node. On failure, releases the
  // pages and throws with the limit and the cure.
  void commit(Interval pages);

  void release(Interval pages) noexcept;

 private:
  std::span<std::byte> at(Interval pages) const { return {base() + pages.begin, pages.size()}; }

  Descriptor file_;
  Mapping range_;
  size_t length_ = 0;  // of the file, which never shrinks
};

}  // namespace transom
