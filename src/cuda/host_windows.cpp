#include "cuda/host_windows.h"

#include <sys/syscall.h>

#include <algorithm>

#include "memory/mapping.h"
#include "memory/memory_file.h"

namespace transom {
namespace {

// When a part of a window is released, the rest must be pinned again.
constexpr size_t largest_window = 64 * MiB;

HostWindows::Window open_window(Gpu& gpu, std::span<std::byte> pages) {
  // An old size of 0 maps shared pages again. UCX, which MPI may have loaded, replaces mremap.
  const long address = syscall(SYS_mremap, pages.data(), 0, pages.size(), MREMAP_MAYMOVE);
  if (address == -1) return {pages, {}, nullptr};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Mapping alias(reinterpret_cast<void*>(address), pages.size());
  advise(alias.range(), MADV_DONTFORK);
  std::unique_ptr<Pinning> pinning = gpu.try_to_pin(alias.range());
  if (!pinning) return {pages, {}, nullptr};
  return {pages, std::move(alias), std::move(pinning)};
}

}  // namespace

HostWindows::View HostWindows::view(std::span<std::byte> bytes) const {
  const std::lock_guard lock(mutex_);
  const auto next = windows_.upper_bound(bytes.data());
  if (next == windows_.end()) return {bytes, nullptr};
  const Window& window = *next->second;
  if (window.pages.data() > bytes.data()) {
    return {bytes.first(std::min<size_t>(bytes.size(), window.pages.data() - bytes.data())),
            nullptr};
  }
  const std::span rest = (window.pinning ? window.alias.range() : window.pages)
                             .subspan(static_cast<size_t>(bytes.data() - window.pages.data()));
  return {rest.first(std::min(bytes.size(), rest.size())), next->second};
}

void HostWindows::add(Interval pages) {
  const std::lock_guard lock(changing_);
  committed_.add(pages);
  has_gaps_ = true;
}

void HostWindows::remove(Interval pages) {
  const std::lock_guard changing(changing_);
  committed_.remove(pages);
  has_gaps_ = true;
  if (windows_.empty()) return;
  decltype(windows_) closed;  // they are unpinned after the lock is given up
  const std::lock_guard lock(mutex_);
  for (const std::byte* base : memory_[SegmentId::heap].bases()) {
    if (base == nullptr) continue;
    auto next = windows_.upper_bound(base + pages.begin);
    while (next != windows_.end() && next->second->pages.data() < base + pages.end) {
      closed.insert(windows_.extract(next++));
    }
  }
}

void HostWindows::pin(Gpu& gpu) {
  const std::lock_guard lock(changing_);
  if (!std::exchange(has_gaps_, false)) return;
  const Segment& heap = memory_[SegmentId::heap];
  const size_t neighbours = heap.bases().size() - std::ranges::count(heap.bases(), nullptr) - 1;
  for (std::byte* base : heap.bases()) {
    if (base == nullptr) continue;
    const Interval allowed{0, base == heap.base() ? limit_ : limit_ / neighbours};
    for (const Interval pages : committed_.within(allowed.narrowed(huge_page_size))) {
      pin_gaps(gpu, base, pages);
    }
  }
}

void HostWindows::pin_gaps(Gpu& gpu, std::byte* base, Interval pages) {
  while (!pages.empty()) {
    const size_t end = std::min(pages.end, round_up(pages.begin + 1, largest_window));
    const View next = view({base + pages.begin, base + end});
    pages.begin += next.bytes.size();
    if (next.window) continue;
    auto window = std::make_shared<Window>(open_window(gpu, next.bytes));
    const std::lock_guard lock(mutex_);
    windows_.emplace(base + pages.begin, std::move(window));
  }
}

}  // namespace transom
