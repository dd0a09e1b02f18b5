#include "memory/arena.h"

#include <dlfcn.h>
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

// A signal undoes a whole fallocate, so under a profiler's timer only short calls ever finish.
void allocate_pages(int descriptor, size_t from, size_t to) {
  while (from < to) {
    const size_t end = std::min(to, round_up(from + 1, huge_page_size));
    if (fallocate(descriptor, 0, static_cast<off_t>(from), static_cast<off_t>(end - from)) == 0) {
      from = end;
    } else if (errno != EINTR) {
      fail("cannot have ", Bytes{to - from}, " more of shared memory: ", Errno{errno},
           "; allocate less, or run fewer PEs on each host");
    }
  }
}

// The caller has seen that the memory is there, but another job on this host may be taking it at
// the same time. So this looks again between steps, and fails before the kernel kills a process.
void allocate_while_available(std::byte* base, int descriptor, Interval pages) {
  constexpr size_t step = 32 * MiB;
  for (size_t from = pages.begin; from < pages.end;) {
    if (from != pages.begin) check_memory_available(pages.end - from, {1});
    const size_t to = std::min(pages.end, round_up(from + step, huge_page_size));
    ask_for_huge_pages(base, from, to);
    allocate_pages(descriptor, from, to);
    from = to;
  }
}

// MPI may have pinned these pages for one of the program's messages. MPI intercepts the C library's
// madvise to drop such registrations, and would otherwise keep sending the old pages.
void tell_registration_caches(std::span<std::byte> pages) {
  static const auto watched = reinterpret_cast<decltype(&madvise)>(dlsym(RTLD_DEFAULT, "madvise"));
  if (watched != nullptr) watched(pages.data(), pages.size(), MADV_DONTNEED);
}

}  // namespace

Arena::Arena(const char* name, size_t capacity, size_t alignment)
    : file_(create_memory_file(name)), range_(reserve_aligned(capacity, alignment)) {
  if (mmap(base(), capacity, PROT_NONE, MAP_SHARED | MAP_FIXED, file_.get(), 0) == MAP_FAILED) {
    fail("cannot map ", Bytes{capacity}, " for ", name, ": ", Errno{errno}, address_limit_advice());
  }
  for (const int advice : {huge_page_advice(), MADV_DONTDUMP, MADV_DONTFORK})
    advise(range(), advice);
}

void Arena::commit(Interval pages) {
  if (pages.end > capacity()) {
    fail("cannot have ", Bytes{pages.end}, " of symmetric memory in ", Bytes{capacity()},
         " of addresses; allocate less");
  }
  if (pages.end > length_) {
    lengthen_memory_file(file_.get(), pages.end);
    if (!protect(at({length_, pages.end}), PROT_READ | PROT_WRITE)) {
      fail("cannot open ", Bytes{pages.size()}, " of symmetric memory: ", Errno{errno});
    }
    length_ = pages.end;
  }
  try {
    prefer_local_memory(at({0, length_}));
    allocate_while_available(base(), file_.get(), pages);
  } catch (...) {
    release(pages);
    throw;
  }
  advise(at(pages.widened(huge_page_size).overlap({0, length_})), MADV_DODUMP);
}

void Arena::release(Interval pages) noexcept {
  tell_registration_caches(at(pages));
  while (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   static_cast<off_t>(pages.begin), static_cast<off_t>(pages.size())) != 0 &&
         errno == EINTR) {
  }
  // A core dump would allocate the hole. Small holes stay unmarked, to limit the mapping count.
  advise(at(pages.narrowed(huge_page_size)), MADV_DONTDUMP);
}

}  // namespace transom
