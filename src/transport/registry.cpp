#include "transport/registry.h"

#include <algorithm>

#include "base/error.h"

namespace transom {
namespace {

uintptr_t number_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// The first entry that ends after `pointer`.
template <class Entries>
auto first_reaching(Entries& entries, const void* pointer) {
  return std::partition_point(entries.begin(), entries.end(), [&](const auto& entry) {
    return number_of(entry.range.data()) + entry.range.size() <= number_of(pointer);
  });
}

}  // namespace

Registry::Extent Registry::View::find(const void* start, size_t size, bool written) {
  if (generation_ != registry_.generation_.load(std::memory_order_relaxed)) refresh();
  const auto entry = first_reaching(entries_, start);
  if (entry == entries_.end()) return {size, nullptr, false};
  const uintptr_t begin = number_of(entry->range.data());
  if (number_of(start) < begin) return {std::min(size, begin - number_of(start)), nullptr, false};
  auto region = entry->region.lock();
  if (region && written && region->access() == Access::source) region.reset();
  return {std::min(size, begin + entry->range.size() - number_of(start)), std::move(region), true};
}

void Registry::View::refresh() {
  const std::lock_guard lock(registry_.mutex_);
  entries_.clear();
  for (const auto& entry : registry_.entries_) entries_.push_back({entry.range, entry.region});
  generation_ = registry_.generation_.load(std::memory_order_relaxed);
}

void Registry::add(std::span<std::byte> range, std::shared_ptr<const MemoryRegion> region) {
  const std::lock_guard lock(mutex_);
  const auto next = first_reaching(entries_, range.data());
  if (next != entries_.end() &&
      number_of(next->range.data()) < number_of(range.data()) + range.size()) {
    fail("the ", Bytes{range.size()}, " at ", range.data(), " overlap the ",
         Bytes{next->range.size()}, " registered at ", next->range.data(), "; release those first");
  }
  entries_.insert(next, {range, std::move(region)});
  generation_.fetch_add(1, std::memory_order_relaxed);
}

bool Registry::remove(const void* start) {
  const std::lock_guard lock(mutex_);
  const auto entry = first_reaching(entries_, start);
  if (entry == entries_.end() || entry->range.data() != start) return false;
  entries_.erase(entry);
  generation_.fetch_add(1, std::memory_order_relaxed);
  return true;
}

}  // namespace transom
