// A library that is loaded late may discard pages of the executable's variables, which by then are
// shared. Linux keeps the contents of shared pages, so Transom zeroes them.
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "memory/static_data.h"
#include "next_definition.h"

namespace {

// It is looked up at load, since dlsym may call an allocator that calls madvise.
auto* const next_madvise = transom::next_definition<decltype(madvise)>("madvise");

}  // namespace

extern "C" [[gnu::visibility("default")]] int madvise(void* addr, size_t len, int advice) noexcept {
  const int result = next_madvise != nullptr
                         ? next_madvise(addr, len, advice)
                         : static_cast<int>(syscall(SYS_madvise, addr, len, advice));
  if (result == 0 && advice == MADV_DONTNEED) {
    const int saved = errno;
    transom::discard_shared_globals({static_cast<std::byte*>(addr), len});
    errno = saved;
  }
  return result;
}
