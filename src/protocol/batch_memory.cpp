#include "protocol/batch_memory.h"

#include <algorithm>
#include <bit>

namespace transom {

BatchMemory::~BatchMemory() {
  for (const auto& spare : spares_) delete[] spare.load();
}

size_t BatchMemory::share() const {
  const size_t buffers = buffers_.load(std::memory_order_relaxed) + 1;
  return std::clamp(std::bit_floor(budget_ / 2 / buffers), smallest, largest);
}

BatchBuffer BatchMemory::take(size_t least, size_t wanted) {
  least = std::bit_ceil(std::max(least, smallest));
  size_t size = std::max(wanted, least);
  std::byte* bytes = size == largest ? take_spare() : nullptr;
  bool over_budget = false;
  if (bytes == nullptr) {
    while (size > least && used() + size > budget_) size /= 2;
    bytes = new std::byte[size];
    over_budget = used_.fetch_add(size, std::memory_order_relaxed) + size > budget_;
  }
  buffers_.fetch_add(1, std::memory_order_relaxed);
  return {{bytes, [this, size](std::byte* last) { give_back(last, size); }}, size, over_budget};
}

std::byte* BatchMemory::take_spare() {
  for (auto& spare : spares_) {
    if (std::byte* bytes = spare.exchange(nullptr)) return bytes;
  }
  return nullptr;
}

void BatchMemory::give_back(std::byte* bytes, size_t size) {
  buffers_.fetch_sub(1, std::memory_order_relaxed);
  if (size == largest && !is_short()) {
    for (auto& spare : spares_) {
      if (std::byte* none = nullptr; spare.compare_exchange_strong(none, bytes)) return;
    }
  }
  delete[] bytes;
  used_.fetch_sub(size, std::memory_order_relaxed);
}

}  // namespace transom
