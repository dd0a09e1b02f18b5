#include "cuda/host_windows.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/error.h"
#include "memory/mapping.h"
#include "memory/memory_file.h"

namespace transom {
namespace {

// When a part of a window is released, the rest must be pinned again.
constexpr size_t largest_window = 64 * MiB;

// Empty if the pages cannot be mapped again.
Mapping alias_of(std::span<std::byte> pages) {
  // An old size of 0 maps shared pages again. UCX, which MPI may have loaded, replaces mremap.
  const long address = syscall(SYS_mremap, pages.data(), 0, pages.size(), MREMAP_MAYMOVE);
  if (address == -1) return {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  Mapping alias(reinterpret_cast<void*>(address), pages.size());
  advise(alias.range(), MADV_DONTFORK);
  return alias;
}

// Puts private pages in the alias's place. A pin that the driver has yet to do would otherwise give
// the heap's released pages memory again.
void detach(const Mapping& alias) {
  syscall(SYS_mmap, alias.range().data(), alias.size(), PROT_READ | PROT_WRITE,
          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
}

}  // namespace

HostWindows::View HostWindows::view(std::span<std::byte> bytes) const {
  const std::lock_guard lock(mutex_);
  return find(bytes);
}

HostWindows::View HostWindows::find(std::span<std::byte> bytes) const {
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
  const std::lock_guard lock(mutex_);
  committed_.add(pages);
  has_gaps_ = true;
}

void HostWindows::remove(Interval pages) {
  const std::lock_guard lock(mutex_);
  committed_.remove(pages);
  has_gaps_ = true;
  last_removal_ = Clock::now();
  if (windows_.empty() && opening_ == nullptr) return;
  for (const std::byte* base : memory_[SegmentId::heap].bases()) {
    if (base == nullptr) continue;
    if (opening_ != nullptr &&
        overlap(opening_->pages.data(), opening_->pages.size(), base + pages.begin, pages.size())) {
      detach(std::exchange(opening_, nullptr)->alias);
    }
    auto next = windows_.upper_bound(base + pages.begin);
    while (next != windows_.end() && next->second->pages.data() < base + pages.end) {
      closed_.push_back(std::move(windows_.extract(next++).mapped()));
      has_closed_ = true;
    }
  }
}

void HostWindows::pause() {
  const std::lock_guard lock(mutex_);
  is_paused_ = true;
  if (opening_ == nullptr && gaps_.empty()) return;
  if (opening_ != nullptr) detach(std::exchange(opening_, nullptr)->alias);
  has_gaps_ = true;
}

void HostWindows::list_gaps() {
  gaps_.clear();
  const Segment& heap = memory_[SegmentId::heap];
  const size_t neighbours = heap.bases().size() - std::ranges::count(heap.bases(), nullptr) - 1;
  for (std::byte* base : heap.bases()) {
    if (base == nullptr) continue;
    const Interval allowed{0, base == heap.base() ? limit_ : limit_ / neighbours};
    for (Interval pages : committed_.within(allowed.narrowed(huge_page_size))) {
      while (!pages.empty()) {
        const size_t end = std::min(pages.end, round_up(pages.begin + 1, largest_window));
        const View next = find({base + pages.begin, base + end});
        if (!next.window) gaps_.push_back(next.bytes);
        pages.begin += next.bytes.size();
      }
    }
  }
}

bool HostWindows::pin_next(Gpu& gpu) {
  const auto window = std::make_shared<Window>();  // if it is not kept, it ends without the lock
  std::unique_lock lock(mutex_);
  if (is_paused_) return false;
  if (has_gaps_.exchange(false)) list_gaps();
  if (gaps_.empty()) return false;
  window->pages = gaps_.back();
  gaps_.pop_back();
  window->alias = alias_of(window->pages);
  if (window->alias.size() != 0) {
    opening_ = window.get();
    lock.unlock();
    FirstError().attempt([&] { window->pinning = gpu.try_to_pin(window->alias.range()); });
    lock.lock();
    if (std::exchange(opening_, nullptr) == nullptr) return true;
  }
  if (!window->pinning) window->alias = {};
  windows_.emplace(window->pages.data() + window->pages.size(), window);
  return true;
}

void HostWindows::unpin_closed() {
  decltype(closed_) unused;
  std::unique_lock lock(mutex_);
  for (auto& window : closed_) {
    if (window.use_count() == 1) unused.push_back(std::move(window));
  }
  std::erase(closed_, nullptr);
  lock.unlock();
  unused.clear();
  lock.lock();
  has_closed_ = !closed_.empty();
}

}  // namespace transom
