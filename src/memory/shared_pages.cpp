#include "memory/shared_pages.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "base/error.h"
#include "base/signals.h"
#include "memory/memory_file.h"

namespace transom {
namespace {

// Tells which anonymous pages have been touched. Reading a huge .bss to find out would cost a
// fault for each page.
class PageMap {
 public:
  // Call this with ascending addresses.
  bool touched(const std::byte* page) {
    const size_t number = reinterpret_cast<uintptr_t>(page) / page_size_;
    if (number - first_ >= count_) {
      const ssize_t got = pread(file_.get(), entries_.data(), sizeof entries_,
                                static_cast<off_t>(number * sizeof(uint64_t)));
      first_ = number;
      count_ = got > 0 ? static_cast<size_t>(got) / sizeof(uint64_t) : 0;
    }
    constexpr uint64_t present_or_swapped = uint64_t{3} << 62;
    return count_ == 0 || (entries_[number - first_] & present_or_swapped) != 0;
  }

 private:
  Descriptor file_{open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
  size_t page_size_ = page_size();
  size_t first_ = 0;
  size_t count_ = 0;
  std::array<uint64_t, 2048> entries_{};
};

bool all_zero(const std::byte* bytes, size_t size) {
  return bytes[0] == std::byte{0} && std::memcmp(bytes, bytes + 1, size - 1) == 0;
}

void write_used_pages(int descriptor, std::span<const std::byte> pages, size_t initialized) {
  PageMap map;
  const size_t page = page_size();
  for (size_t at = 0; at < pages.size(); at += page) {
    if ((at >= initialized && !map.touched(&pages[at])) || all_zero(&pages[at], page)) continue;
    if (pwrite(descriptor, &pages[at], page, static_cast<off_t>(at)) !=
        static_cast<ssize_t>(page)) {
      fail("cannot copy them into shared memory: ", Errno{errno});
    }
  }
}

}  // namespace

Descriptor share_pages(std::span<std::byte> pages, size_t initialized) {
  Descriptor file = create_memory_file("transom-static");
  lengthen_memory_file(file.get(), pages.size());

  // From the copy to the mmap nothing may write a global: no signal handler, and no malloc, whose
  // state is in these pages if the executable brings its own.
  const SignalsBlocked blocked;
  write_used_pages(file.get(), pages, initialized);
  if (mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
           0) == MAP_FAILED) {
    fail("cannot map shared memory over them: ", Errno{errno});
  }
  return file;
}

}  // namespace transom
