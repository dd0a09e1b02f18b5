#include "core/heap.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/log.h"
#include "core/contexts.h"
#include "core/growth.h"
#include "core/team.h"
#include "route/context.h"
#include "route/node.h"

namespace transom {
namespace {

// Small enough to be pinned under the usual memlock limit of 8 MiB, and a whole huge page.
constexpr size_t smallest_step = 2 * MiB;
constexpr size_t largest_step = 1 * GiB;

// Of every PE's heap, and so the most that an offset can promise.
constexpr size_t base_alignment = 1 * GiB;

}  // namespace

Heap::Heap(Node& node, Team& world, Context& context, SegmentId segment)
    : node_(node),
      world_(world),
      context_(context),
      segment_(segment),
      capacity_(segment == SegmentId::gpu ? 0 : node.heap_capacity()),
      verbose_(node.settings().debug) {
  if (heap_size() > 0) allocator_.extend(heap_size());
}

void* Heap::allocate(size_t size, size_t alignment, bool zeroed) {
  alignment = std::max(alignment, least_alignment());
  const size_t old_end = heap_size();
  // Pages that growth adds are zero already.
  const auto clear = [&](size_t offset) {
    if (zeroed && offset < old_end) {
      std::memset(base() + offset, 0, std::min(size, old_end - offset));
    }
  };

  // Usually there is room. Then the block is ready before the agreement, which is the barrier too.
  std::optional<size_t> offset;
  if (alignment <= base_alignment)
    offset = changing([&] { return allocator_.allocate(size, alignment); });
  if (offset) clear(*offset);
  agree(Request::allocate, size, alignment);
  if (offset) return base() + *offset;

  offset = grow_and_allocate(size, alignment);
  if (!offset) return nullptr;
  clear(*offset);
  if (zeroed) world_.sync();
  return base() + *offset;
}

void* Heap::reallocate(void* block, size_t size) {
  const Block old = find(block);
  agree(Request::reallocate, size, old.offset);
  if (changing([&] { return allocator_.resize(old.offset, size); })) return block;

  std::optional<size_t> offset =
      changing([&] { return allocator_.allocate(size, least_alignment()); });
  if (!offset) offset = grow_and_allocate(size, least_alignment());
  if (!offset) return nullptr;
  context_.put({segment_, *offset}, block, std::min(size, old.size), node_.pe(), Mode::blocking);
  changing([&] { return allocator_.release(old.offset); });
  // A put into the new block must not come before its owner's copy.
  world_.sync();
  return base() + *offset;
}

void Heap::release(void* block) {
  const size_t offset = find(block).offset;
  agree(Request::release, 0, offset);
  changing([&] { return allocator_.release(offset); });
}

// `detail` is an allocation's alignment, and otherwise the block's offset.
void Heap::agree(Request request, size_t size, size_t detail) {
  context_.quiet();
  world_.verify([] { return "shmem_malloc, shmem_free or their like"; });
  const auto kind = static_cast<uint64_t>(request) << 8 | static_cast<uint64_t>(segment_);
  std::array<uint64_t, 6> votes{kind, ~kind, size, ~size, detail, ~detail};
  world_.agree_on_max(votes);

  const auto check = [&](size_t index, const char* what, const char* cure) {
    const uint64_t largest = votes[index];
    const uint64_t smallest = ~votes[index + 1];
    if (smallest == largest) return;
    throw JobError(
        concat(what, " differs between PEs, from ", smallest, " to ", largest, "; ", cure),
        world_.rank() == 0);
  };
  if (votes[0] != ~votes[1]) {
    throw JobError(
        "another PE is in a different call, or means another kind of memory; every PE must "
        "allocate and free in the same order",
        world_.rank() == 0);
  }
  check(2, "the size", "every PE must ask for the same size");
  if (request == Request::allocate) {
    check(4, "the alignment", "every PE must ask for the same alignment");
  } else {
    check(4, "the block's offset in the heap", "every PE must pass the same block");
  }
}

std::optional<size_t> Heap::grow_and_allocate(size_t size, size_t alignment) {
  const bool first = world_.rank() == 0;
  if (alignment > base_alignment) {
    explain(size, {concat("the largest alignment is ", Bytes{base_alignment}), first});
    return std::nullopt;
  }
  if (capacity_ == 0) {
    const std::optional<JobError> failure = open_gpu_heaps(node_, world_, capacity_);
    ContextTable::publish_limits(node_);
    if (failure) {
      explain(size, *failure);
      return std::nullopt;
    }
  }
  const std::optional<size_t> needed = allocator_.size_needed(size, alignment);
  if (!needed || *needed > capacity_) {
    explain(size, {concat("the heap can grow to ", Bytes{capacity_},
                          segment_ == SegmentId::gpu
                              ? ", the size of the job's smallest GPU; allocate less"
                              : ", this PE's share of the host's memory or of ulimit -v; use fewer "
                                "PEs per host, or raise the limit"),
                   first});
    return std::nullopt;
  }

  // The heap doubles, so that it has few pieces; where memory is short, the least will do.
  const size_t least = std::min(round_up(*needed, smallest_step), capacity_);
  const size_t doubled = heap_size() + std::clamp(heap_size(), smallest_step, largest_step);
  const size_t ample = std::clamp(round_up(doubled, smallest_step), least, capacity_);
  std::optional<JobError> failure = grow_together(node_, world_, segment_, ample);
  if (failure && least < ample) failure = grow_together(node_, world_, segment_, least);
  if (failure) {
    explain(size, *failure);
    return std::nullopt;
  }

  if (verbose_ && first) log_line(node_.pe(), concat("the heap grew to ", Bytes{heap_size()}));
  ContextTable::publish_limits(node_);
  allocator_.extend(heap_size());
  return changing([&] { return allocator_.allocate(size, alignment); });
}

void Heap::explain(size_t size, const JobError& failure) {
  if (std::exchange(explained_, true) && !verbose_) return;
  if (!failure.reports()) return;
  log_line(node_.pe(), concat("cannot allocate ", Bytes{size}, " of symmetric ",
                              segment_ == SegmentId::gpu ? "GPU " : "",
                              "memory, so the call returns NULL: ", failure.what()));
}

std::span<const std::byte> Heap::block_holding(size_t offset) const {
  const std::lock_guard lock(mutex_);
  const auto block = allocator_.block_before(offset);
  if (!block || offset - block->first >= block->second) return {};
  return {base() + block->first, block->second};
}

Heap::Block Heap::find(const void* block) const {
  const size_t offset = reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(base());
  if (offset >= heap_size()) {
    fail(block, " is not in the symmetric heap; pass what shmem_malloc or its like returned");
  }
  const std::optional<size_t> size = allocator_.block_size(offset);
  if (!size) {
    fail(block, " is not the start of a live block; it was freed already, or points inside one");
  }
  return {offset, *size};
}

// Kernels count on what cudaMalloc gives.
size_t Heap::least_alignment() const { return segment_ == SegmentId::gpu ? 256 : 1; }

size_t Heap::heap_size() const { return node_.memory()[segment_].size(); }
std::byte* Heap::base() const { return node_.memory()[segment_].base(); }

}  // namespace transom
