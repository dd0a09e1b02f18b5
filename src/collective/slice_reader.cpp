#include "collective/slice_reader.h"

#include <algorithm>

namespace transom {
namespace {

// With its two operands, a block's running result stays in the first-level cache.
constexpr size_t mapped_block = 8 * KiB;
constexpr size_t fetched_block = 128 * KiB;
constexpr size_t fetched_at_once = 1 * MiB;
static_assert(fetched_at_once >= 2 * fetched_block, "fetch() keeps the first two blocks together");

}  // namespace

SliceReader::SliceReader(Group& group, std::span<const int> pes, Address array, Slice slice)
    : group_(group),
      pes_(pes),
      array_(array),
      end_(slice.offset + slice.size),
      block_{slice.offset, 0},
      fetches_(std::ranges::any_of(pes, [&](int pe) { return view(group, array, pe) == nullptr; })),
      largest_block_(std::clamp(slice.size, size_t{1}, fetches_ ? fetched_block : mapped_block)),
      window_(std::min(pes.size(), fetched_at_once / largest_block_)),
      buffers_(fetches_ ? window_ * largest_block_ : 0) {}

bool SliceReader::advance() {
  block_.offset += block_.size;
  block_.size = std::min(largest_block_, end_ - block_.offset);
  return block_.size != 0;
}

const std::byte* SliceReader::read(size_t index) const {
  const std::byte* there = view(group_, array_ + block_.offset, pes_[index]);
  return there != nullptr ? there : buffer_for(index);
}

std::byte* SliceReader::buffer_for(size_t index) const {
  return buffers_.data() + index % window_ * largest_block_;
}

Async<> SliceReader::fetch_from(size_t first) {
  const Address from = array_ + block_.offset;
  for (size_t index = first; index < std::min(first + window_, pes_.size()); ++index) {
    if (view(group_, from, pes_[index]) != nullptr) continue;
    co_await group_.transfers().get(buffer_for(index), from, block_.size, pes_[index],
                                    Mode::nonblocking);
  }
  co_await group_.transfers().finish();
}

}  // namespace transom
