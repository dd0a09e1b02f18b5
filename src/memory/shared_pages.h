// Pages of a running program that were moved into a memfd, at their old addresses.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>

namespace transom {

class SharedPages {
 public:
  // Copies `pages` into a memfd, leaving holes for those that are zero; past `initialized` it does
  // not even read the untouched ones. Then maps the file over them. A write by another thread
  // meanwhile would be lost. If this throws, the pages are as they were.
  SharedPages(std::span<std::byte> pages, size_t initialized);

  // -1 once the program has closed it, as one that closes every descriptor does.
  int descriptor() const;

  // The three below are for fork handlers, and so do not call malloc.

  // A private copy that is as sparse as the file, or null if there is no room for one.
  void* copy() const noexcept;
  void discard(void* copy) const noexcept;

  // Parts the pages from the file, for good. Without a copy they become copy-on-write, so that
  // later writes by the file's other users show in the pages not yet written here.
  bool make_private(void* copy) noexcept;

 private:
  std::span<std::byte> pages_;
  int descriptor_ = -1;  // open until the process ends, unless the program closes it
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace transom
