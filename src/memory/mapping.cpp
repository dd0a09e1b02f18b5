#include "memory/mapping.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "base/error.h"
#include "memory/huge_pages.h"
#include "memory/limits.h"
#include "memory/memory_file.h"

namespace transom {
namespace {

Mapping reserve_near(uintptr_t hint, size_t size) {
  void* base = mmap(reinterpret_cast<void*>(hint), size, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) {
    fail("cannot reserve ", Bytes{size}, " of addresses: ", Errno{errno}, address_limit_advice());
  }
  return {base, size};
}

}  // namespace

bool advise(std::span<std::byte> pages, int advice) noexcept {
  return syscall(SYS_madvise, pages.data(), pages.size(), advice) == 0;
}

bool protect(std::span<std::byte> pages, int protection) noexcept {
  return syscall(SYS_mprotect, pages.data(), pages.size(), protection) == 0;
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

Mapping map_shared(int descriptor, size_t size) {
  Mapping range = reserve_aligned(size, huge_page_size);  // huge pages need the alignment
  if (mmap(range.data(), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, descriptor, 0) ==
      MAP_FAILED) {
    fail("cannot map ", Bytes{size}, " of another PE's memory: ", Errno{errno},
         address_limit_advice());
  }
  advise(range.range(), huge_page_advice());
  advise(range.range(), MADV_DONTFORK);
  // Otherwise each core file would hold every heap of the host.
  advise(range.range(), MADV_DONTDUMP);
  return range;
}

Mapping map_private(size_t size) {
  void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) {
    fail("cannot have a buffer of ", Bytes{size}, ": ", Errno{errno}, address_limit_advice());
  }
  Mapping buffer(base, size);
  // After a fork, copy-on-write would leave a NIC that pinned these pages with stale ones.
  advise(buffer.range(), MADV_DONTFORK);
  return buffer;
}

}  // namespace transom
