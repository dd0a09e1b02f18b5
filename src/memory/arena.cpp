#include "memory/arena.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "base/error.h"
#include "memory/limits.h"
#include "memory/memory_file.h"
#include "topology/system_files.h"
#include "topology/topology.h"

namespace transom {
namespace {

// MADV_POPULATE_WRITE and MADV_COLLAPSE, which older C libraries do not name.
constexpr int populate_for_writing = 23;
constexpr int collapse = 25;

constexpr const char* huge_page_switch = "/sys/kernel/mm/transparent_hugepage/shmem_enabled";

// The file reads "always within_size advise [never] deny force".
std::string huge_page_mode(const char* path = huge_page_switch) {
  const std::string text = read_file(path);
  const size_t open = text.find('[');
  return open == std::string::npos ? "never" : text.substr(open + 1, text.find(']') - open - 1);
}

// Shared memory has "never" unless somebody has chosen, so the mode of other memory tells better
// whether huge pages are wanted here. Under numactl --interleave they would all lie on one node.
bool may_ask_for_huge_pages() {
  return huge_page_mode() == "never" && !has_memory_policy() &&
         huge_page_mode("/sys/kernel/mm/transparent_hugepage/enabled") != "never";
}

// Since Linux 6.1 a process can have any page that is in use widened. Returns false at the first
// refusal, which may have cost a compaction of memory.
bool widen_pages(int descriptor, std::byte* base, size_t from, size_t to) {
  for (size_t at = round_up(from, huge_page_size); at + huge_page_size <= to;
       at += huge_page_size) {
    if (pwrite(descriptor, "", 1, static_cast<off_t>(at)) != 1 ||
        (madvise(base + at, huge_page_size, collapse) != 0 && errno != EAGAIN)) {
      return false;
    }
  }
  return true;
}

Mapping reserve_near(uintptr_t hint, size_t size) {
  void* base = mmap(reinterpret_cast<void*>(hint), size, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) {
    fail("cannot reserve ", Bytes{size}, " of addresses: ", Errno{errno}, address_limit_advice());
  }
  return {base, size};
}

// Reserving more and trimming it would need `alignment` spare addresses, which `ulimit -v` may not
// leave. So ask for the aligned addresses around the kernel's own choice, nearest first.
Mapping reserve_aligned(size_t size, size_t alignment) {
  constexpr size_t most_tries = size_t{1} << 16;
  const auto choice = reinterpret_cast<uintptr_t>(reserve_near(0, size).data());
  const uintptr_t origin = choice / alignment * alignment;
  const size_t stride = round_up(std::max(size / 16, huge_page_size), alignment);
  for (size_t step = 0; step < most_tries; ++step) {
    for (const uintptr_t hint : {origin - step * stride, origin + (step + 1) * stride}) {
      Mapping range = reserve_near(hint, size);
      if (reinterpret_cast<uintptr_t>(range.data()) % alignment == 0) return range;
    }
  }
  fail("cannot find ", Bytes{size}, " of free addresses at a multiple of ", Bytes{alignment});
}

bool can_widen_a_page() try {
  const Descriptor file = create_memory_file("transom-trial");
  lengthen_memory_file(file.get(), huge_page_size);
  return widen_pages(file.get(), map_shared(file.get(), huge_page_size).data(), 0, huge_page_size);
} catch (const Error&) {
  return false;
}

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
    // In this mode only a fault through the advised mapping gets a huge page.
    if (huge_page_mode() == "advise") madvise(piece.data(), piece.size(), populate_for_writing);
    if (may_ask_for_huge_pages()) widen_pages(file_.get(), base(), old_size, size);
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

Mapping map_shared(int descriptor, size_t size) {
  Mapping range = reserve_aligned(size, huge_page_size);  // or huge pages are mapped as small ones
  if (mmap(range.data(), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0) ==
      MAP_FAILED) {
    fail("cannot map ", Bytes{size}, " of another PE's memory: ", Errno{errno},
         address_limit_advice());
  }
  madvise(range.data(), size, MADV_HUGEPAGE);
  // Otherwise each core file would hold every heap of the host.
  madvise(range.data(), size, MADV_DONTDUMP);
  return range;
}

Mapping map_private(size_t size) {
  void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) {
    fail("cannot have a buffer of ", Bytes{size}, ": ", Errno{errno}, address_limit_advice());
  }
  // Copy-on-write after a fork would part these pages from a NIC that has them pinned.
  madvise(base, size, MADV_DONTFORK);
  return {base, size};
}

std::string describe_huge_pages() {
  const std::string mode = huge_page_mode();
  if ((mode != "never" && mode != "deny") || (may_ask_for_huge_pages() && can_widen_a_page())) {
    return "the heap uses huge pages";
  }
  return concat("the heap has no huge pages; to allow them, write advise to ", huge_page_switch);
}

}  // namespace transom
