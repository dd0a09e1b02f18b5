#include "memory/arena.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "memory/huge_pages.h"
#include "memory/limits.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"
#include "topology/topology.h"

namespace transom {
namespace {

// A signal undoes a whole fallocate, so under a profiler's timer a long one would never end.
void allocate_pages(int descriptor, size_t from, size_t to) {
  while (from < to) {
    const size_t end = std::min(to, round_up(from + 1, huge_page_size));
    if (fallocate(descriptor, 0, static_cast<off_t>(from), static_cast<off_t>(end - from)) == 0) {
      from = end;
    } else if (errno != EINTR) {
      fail("cannot have ", Bytes{to}, " of shared memory: ", Errno{errno},
           "; allocate less, or run fewer PEs on each host");
    }
  }
}

}  // namespace

Arena::Arena(const char* name, size_t capacity, size_t alignment)
    : file_(create_memory_file(name)), range_(reserve_aligned(capacity, alignment)) {
  if (mmap(base(), capacity, PROT_NONE, MAP_SHARED | MAP_FIXED, file_.get(), 0) == MAP_FAILED) {
    fail("cannot map ", Bytes{capacity}, " for ", name, ": ", Errno{errno}, address_limit_advice());
  }
  madvise(base(), capacity, MADV_HUGEPAGE);
  madvise(base(), capacity, MADV_DONTDUMP);
  fork_guard_ = std::make_unique<PrivateAfterFork>(file_.get(), base());
}

void Arena::grow(size_t size) {
  if (size <= size_) return;
  if (size > capacity()) {
    const std::string advice = address_limit_advice();
    fail("cannot have ", Bytes{size}, " of symmetric memory: this PE's share is ",
         Bytes{capacity()},
         advice.empty() ? "; allocate less, or run fewer PEs on each host" : advice);
  }
  const std::span piece(base() + size_, size - size_);
  const size_t old_size = std::exchange(size_, size);
  try {
    lengthen_memory_file(file_.get(), size);
    if (mprotect(piece.data(), piece.size(), PROT_READ | PROT_WRITE) != 0) {
      fail("cannot open ", Bytes{piece.size()}, " of symmetric memory: ", Errno{errno});
    }
    prefer_local_memory(piece);
    ask_for_huge_pages(file_.get(), base(), old_size, size);
    allocate_pages(file_.get(), old_size, size);
  } catch (...) {
    shrink(old_size);
    throw;
  }
  madvise(piece.data(), piece.size(), MADV_DODUMP);
}

void Arena::shrink(size_t size) noexcept {
  if (size >= size_) return;
  mprotect(base() + size, size_ - size, PROT_NONE);
  madvise(base() + size, size_ - size, MADV_DONTDUMP);
  while (ftruncate(file_.get(), static_cast<off_t>(size)) != 0 && errno == EINTR) {
  }
  size_ = size;
}

}  // namespace transom
