#include "memory/allocator.h"

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "base/bytes.h"

namespace transom {
namespace {

constexpr size_t granule = 16;
static_assert(granule >= alignof(std::max_align_t));

// Sums of a few numbers below this cannot overflow.
constexpr size_t largest = SIZE_MAX / 4;

// How many best-fitting holes are tried before taking one large enough for any alignment.
constexpr int tight_tries = 8;

size_t natural_alignment(size_t size) { return size >= cache_line ? cache_line : granule; }

}  // namespace

Allocator::Allocator(size_t capacity, size_t gap) : gap_(gap) { add_hole(0, capacity); }

size_t Allocator::extent_of(size_t size) const {
  return round_up(std::max<size_t>(size, 1) + gap_, natural_alignment(size));
}

std::optional<size_t> Allocator::allocate(size_t size, size_t alignment) {
  if (size > largest || alignment > largest) return std::nullopt;
  const auto offset = find_place(extent_of(size), std::max(alignment, natural_alignment(size)));
  if (offset) {
    take(*offset, extent_of(size));
    live_.emplace(*offset, size);
  }
  return offset;
}

bool Allocator::resize(size_t offset, size_t size) {
  size_t& recorded = live_.at(offset);
  if (size > largest || offset % natural_alignment(size) != 0) return false;
  const size_t old_end = offset + extent_of(recorded);
  const size_t new_end = offset + extent_of(size);
  if (new_end > old_end) {
    const auto next = free_.find(old_end);
    if (next == free_.end() || next->second < new_end - old_end) return false;
    take(old_end, new_end - old_end);
  } else {
    give_back(new_end, old_end - new_end);
  }
  recorded = size;
  return true;
}

void Allocator::release(size_t offset) {
  give_back(offset, extent_of(live_.at(offset)));
  live_.erase(offset);
}

Interval Allocator::hole_after(size_t offset) const {
  auto hole = free_.upper_bound(offset);
  if (hole != free_.begin() && std::prev(hole)->first + std::prev(hole)->second > offset) --hole;
  return hole == free_.end() ? Interval{} : Interval{hole->first, hole->first + hole->second};
}

std::optional<size_t> Allocator::block_size(size_t offset) const {
  const auto block = live_.find(offset);
  return block == live_.end() ? std::nullopt : std::optional(block->second);
}

std::optional<std::pair<size_t, size_t>> Allocator::block_before(size_t offset) const {
  const auto after = live_.upper_bound(offset);
  if (after == live_.begin()) return std::nullopt;
  return *std::prev(after);
}

std::optional<size_t> Allocator::find_place(size_t extent, size_t alignment) const {
  auto hole = free_by_size_.lower_bound({extent, 0});
  for (int tries = 0; tries < tight_tries && hole != free_by_size_.end(); ++tries, ++hole) {
    const auto [length, start] = *hole;
    if (round_up(start, alignment) + extent <= start + length) return round_up(start, alignment);
  }
  hole = free_by_size_.lower_bound({extent + alignment - granule, 0});
  if (hole == free_by_size_.end()) return std::nullopt;
  return round_up(hole->second, alignment);
}

void Allocator::take(size_t offset, size_t extent) {
  const auto hole = std::prev(free_.upper_bound(offset));
  const auto [start, length] = *hole;
  remove_hole(hole);
  add_hole(start, offset - start);
  add_hole(offset + extent, start + length - offset - extent);
}

void Allocator::give_back(size_t offset, size_t extent) {
  if (const auto next = free_.find(offset + extent); next != free_.end()) {
    extent += next->second;
    remove_hole(next);
  }
  if (auto before = free_.lower_bound(offset); before != free_.begin()) {
    --before;
    if (before->first + before->second == offset) {
      offset = before->first;
      extent += before->second;
      remove_hole(before);
    }
  }
  add_hole(offset, extent);
}

void Allocator::add_hole(size_t offset, size_t extent) {
  if (extent == 0) return;
  free_.emplace(offset, extent);
  free_by_size_.emplace(extent, offset);
}

void Allocator::remove_hole(Hole hole) {
  free_by_size_.erase({hole->second, hole->first});
  free_.erase(hole);
}

}  // namespace transom
