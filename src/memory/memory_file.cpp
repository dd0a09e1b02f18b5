#include "memory/memory_file.h"

#include <sys/resource.h>

#include <cerrno>

#include "base/error.h"

namespace transom {

size_t page_size() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

Descriptor create_memory_file(const char* name) {
  Descriptor file = open_descriptor([&] { return memfd_create(name, MFD_CLOEXEC); });
  if (!file) {
    const int cause = errno;
    fail("cannot create the memory file ", name, ": ", Errno{cause},
         cause == EMFILE ? "; raise the limit with ulimit -n" : "; allow the memfd_create call");
  }
  return file;
}

void lengthen_memory_file(int descriptor, size_t size) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    fail("cannot have ", Bytes{size}, " of shared memory: the file size limit is ",
         Bytes{limit.rlim_cur}, "; raise it with ulimit -f");
  }
  while (ftruncate(descriptor, static_cast<off_t>(size)) != 0) {
    if (errno != EINTR) fail("cannot have ", Bytes{size}, " of shared memory: ", Errno{errno});
  }
}

}  // namespace transom
