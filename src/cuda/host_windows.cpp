#include "cuda/host_windows.h"

#include <sys/syscall.h>

#include <algorithm>

#include "base/error.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"

namespace transom {

HostWindows::View HostWindows::view(std::byte* base, size_t offset, size_t size) {
  std::byte* start = base + offset;
  const std::lock_guard lock(mutex_);
  auto next = windows_.upper_bound(start);
  if (next == windows_.end() || next->second->pages.data() > start) {
    std::byte* end = base + round_up(offset + size, huge_page_size);
    if (next != windows_.end()) end = std::min(end, next->second->pages.data());
    next = windows_
               .emplace(end, std::make_shared<Window>(open({start - offset % huge_page_size, end})))
               .first;
  }
  const Window& window = *next->second;
  const std::span rest = (window.pinning ? window.alias.range() : window.pages)
                             .subspan(static_cast<size_t>(start - window.pages.data()));
  return {rest.first(std::min(size, rest.size())), next->second};
}

void HostWindows::close(std::span<const std::byte> pages) {
  const std::lock_guard lock(mutex_);
  auto next = windows_.upper_bound(pages.data());
  while (next != windows_.end() && next->second->pages.data() < pages.data() + pages.size()) {
    next = windows_.erase(next);
  }
}

HostWindows::Window HostWindows::open(std::span<std::byte> pages) {
  // An old size of 0 maps shared pages again. UCX, which MPI may have loaded, replaces mremap.
  const long address = syscall(SYS_mremap, pages.data(), 0, pages.size(), MREMAP_MAYMOVE);
  if (address == -1) return {pages, {}, nullptr};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Mapping alias(reinterpret_cast<void*>(address), pages.size());
  advise(alias.range(), MADV_DONTFORK);
  try {
    std::unique_ptr<Pinning> pinning = gpu_.pin(alias.range());
    return {pages, std::move(alias), std::move(pinning)};
  } catch (const Error&) {
    return {pages, {}, nullptr};
  }
}

}  // namespace transom
