#include "runtime/heap.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/error.h"
#include "base/log.h"
#include "base/signals.h"
#include "memory/memory_file.h"
#include "pe/local_pe.h"
#include "rma/context.h"
#include "runtime/contexts.h"
#include "runtime/growth.h"
#include "runtime/team.h"

namespace transom {
namespace {

// The alignment of every PE's heap base, and so the largest alignment that a block can have.
constexpr size_t base_alignment = 1 * GiB;

}  // namespace

Heap::Heap(LocalPe& local, Team& world, Context& context, SegmentId segment, bool red_zones)
    : local_(local),
      world_(world),
      context_(context),
      segment_(segment),
      capacity_(segment == SegmentId::gpu ? 0 : local.heap_limits().capacity),
      allocator_(capacity_, red_zones ? MemoryChecker::red_zone : 0),
      pages_(capacity_, local.heap_limits().page_size, local.registers_heaps()),
      red_zones_(red_zones),
      verbose_(local.settings().debug) {}

void* Heap::allocate(size_t size, size_t alignment, bool zeroed) {
  alignment = std::max(alignment, least_alignment());
  std::optional<Interval> block = place(size, alignment);
  if (block) checker_.allow({base() + block->begin, size});
  // Zero the committed pages before agree(), so that the agreement also serves as the barrier.
  if (block && zeroed) clear(*block, pages_.missing(*block, true));
  agree(zeroed ? Request::allocate_zeroed : Request::allocate, size, alignment);
  block = commit_or_explain(block, size, alignment);
  local_.pin_host_heaps();
  return block ? base() + block->begin : nullptr;
}

// A red zone keeps the next block off the last line too, and lets a checker know the true size.
void* Heap::allocate_lines(size_t size) {
  const bool is_exact = red_zones_ || size > SIZE_MAX - cache_line;
  return allocate(is_exact ? size : round_up(size, cache_line), cache_line, false);
}

// These lines lie together, so that the mapped route tells their words from others by one range.
void* Heap::allocate_counters(size_t wanted) {
  if (red_zones_) return allocate_lines(wanted);
  constexpr size_t size = 64 * KiB;
  if (nic_words_.size() == 0 && local_.may_have_nic_words()) {
    auto* words = static_cast<std::byte*>(allocate(size, cache_line, false));
    if (words == nullptr) return nullptr;
    const auto begin = static_cast<size_t>(words - base());
    changing([&] {
      nic_words_ = {begin, begin + size};
      nic_lines_ = Allocator(size);
    });
    local_.set_nic_words(nic_words_);
    mapped_table.nic_words = reinterpret_cast<uintptr_t>(words);
    mapped_table.nic_words_size = size;
  }
  const auto line = changing([&] { return nic_lines_.allocate(cache_line, cache_line); });
  if (!line) return allocate(cache_line, cache_line, false);
  agree(Request::allocate_counters, cache_line, cache_line);
  return base() + nic_words_.begin + *line;
}

bool Heap::is_among_nic_words(const void* block) const {
  return overlap(block, 1, base() + nic_words_.begin, nic_words_.size());
}

void* Heap::reallocate(void* pointer, size_t size) {
  const Interval old = find(pointer);
  if (is_among_nic_words(pointer)) {
    void* block = allocate(size, alignof(std::max_align_t), false);
    if (block == nullptr) return nullptr;
    std::memcpy(block, pointer, std::min(size, old.size()));
    release(pointer);
    return block;
  }
  agree(Request::reallocate, size, old.begin);
  // A shrunken block would keep all of its large piece committed, so move the block if possible.
  const bool wasteful = pages_.whole_pieces() && size < old.size() &&
                        old.size() - size > HeapPages::always_kept + size / 16;
  // A peer might put to the new part of a block before this PE's memory checker allows that.
  const bool must_move = red_zones_ && size > old.size();
  if (!wasteful && !must_move && resize(old, size)) return pointer;

  std::optional<Interval> block = place(size, least_alignment());
  if (wasteful && (!block || commit(*block))) {
    if (block) changing([&] { allocator_.release(block->begin); });
    resize(old, size);
    return pointer;
  }
  block = commit_or_explain(block, size, least_alignment());
  if (!block) return nullptr;
  context_.put({segment_, block->begin}, pointer, std::min(size, old.size()), local_.pe(),
               Mode::blocking);
  checker_.freed(base() + old.begin);
  changing([&] { allocator_.release(old.begin); });
  vacate(old);
  // No PE may put into a new block before the block's owner has copied the old contents.
  world_.wait(world_.sync());
  return base() + block->begin;
}

void Heap::release(void* pointer) {
  const Interval block = find(pointer);
  agree(Request::release, 0, block.begin);
  if (is_among_nic_words(pointer)) {
    return changing([&] { nic_lines_.release(block.begin - nic_words_.begin); });
  }
  checker_.freed(base() + block.begin);
  changing([&] { allocator_.release(block.begin); });
  vacate(block);
}

// `detail` is an allocation's alignment, and otherwise the block's offset.
void Heap::agree(Request request, size_t size, size_t detail) {
  context_.quiet();
  local_.pause_pinning();
  constexpr Routine any = "shmem_malloc, shmem_free or their like";
  world_.begin(
      {mix_in(mix_in(any.hash, static_cast<uint64_t>(request)), static_cast<uint64_t>(segment_))});
  std::array<uint64_t, 4> votes{size, ~size, detail, ~detail};
  world_.wait(world_.agree_on_max(votes));

  const auto check = [&](size_t index, const char* what, const char* cure) {
    const uint64_t largest = votes[index];
    const uint64_t smallest = ~votes[index + 1];
    if (smallest == largest) return;
    const auto with_pe = [&](uint64_t value) {
      const bool ours = value == (index == 0 ? size : detail);
      return concat(value, " on PE ", world_.wait(world_.first_rank_with(ours)).value_or(0));
    };
    const std::string low = with_pe(smallest);
    throw JobError(
        concat(what, " differs between PEs, from ", low, " to ", with_pe(largest), "; ", cure),
        world_.rank() == 0);
  };
  check(0, "the size", "every PE must ask for the same size");
  if (request == Request::allocate || request == Request::allocate_zeroed) {
    check(2, "the alignment", "every PE must ask for the same alignment");
  } else {
    check(2, "the block's offset in the heap", "every PE must pass the same block");
  }
}

std::optional<Interval> Heap::place(size_t size, size_t alignment) {
  if (alignment > base_alignment) return std::nullopt;
  const auto offset = changing([&] { return allocator_.allocate(size, alignment); });
  return offset ? std::optional(Interval{*offset, *offset + size}) : std::nullopt;
}

// Commits `block`, the result of place(). On failure, explains why and returns nullopt.
std::optional<Interval> Heap::commit_or_explain(std::optional<Interval> block, size_t size,
                                                size_t alignment) {
  std::optional<JobError> failure;
  if (capacity_ == 0) {
    failure = open_on_gpu();
    block = place(size, alignment);
  }
  if (!failure) failure = block ? commit(*block) : why_no_place(size, alignment);
  if (!failure) {
    if (segment_ == SegmentId::gpu) local_.prepare_gpu_transfers();
    checker_.allocated({base() + block->begin, size});
    return block;
  }
  if (block) changing([&] { allocator_.release(block->begin); });
  explain(size, *failure);
  return std::nullopt;
}

// Changes the size of the block without moving it, if that can be done.
bool Heap::resize(Interval block, size_t size) {
  if (!changing([&] { return allocator_.resize(block.begin, size); })) return false;
  const size_t end = block.begin + size;
  if (end > block.end && commit(Interval{block.end, end})) {
    changing([&] { allocator_.resize(block.begin, block.size()); });
    return false;
  }
  if (end < block.end) checker_.shrunk(base() + block.begin, size);
  vacate({end, block.end});
  return true;
}

std::optional<JobError> Heap::open_on_gpu() {
  std::optional<JobError> failure = world_.wait(open_gpu_heaps(local_, world_, capacity_));
  ContextTable::publish_limits(local_);
  changing([&] { allocator_ = Allocator(capacity_); });
  pages_ = HeapPages(capacity_, huge_page_size, true);
  return failure;
}

// Reports a lack of memory first, since more address space would not cure that.
JobError Heap::why_no_place(size_t size, size_t alignment) {
  const bool first = world_.rank() == 0;
  if (alignment > base_alignment)
    return {concat("the largest alignment is ", Bytes{base_alignment}), first};
  if (segment_ == SegmentId::gpu) {
    return {concat("the heap can grow to ", Bytes{capacity_},
                   ", the size of the job's smallest GPU; allocate less"),
            first};
  }
  return world_.wait(check_memory_together(local_, world_, size))
      .value_or(JobError(local_.heap_limits().why_no_more, first));
}

std::optional<JobError> Heap::commit(Interval block) {
  const std::vector<Interval> pieces = pages_.missing(block, false);
  if (pieces.empty()) {
    pages_.occupy(block);
    return std::nullopt;
  }
  std::optional<JobError> failure = add_pieces(pieces);
  if (failure) {
    // Memory is short, so release the idle pages and retry without growing ahead.
    give_back(pages_.take_all_idle());
    local_.await_unpinning();
    world_.wait(world_.sync());
    failure = add_pieces(pages_.missing(block, true));
  }
  if (!failure) pages_.occupy(block);
  give_back(failure ? pages_.take_all_idle() : pages_.take_excess());
  return failure;
}

std::optional<JobError> Heap::add_pieces(const std::vector<Interval>& pieces) {
  const CancellationBlocked uncancelled;
  size_t size = 0;
  for (const Interval piece : pieces) size += piece.size();
  // A separate collective step, so that no PE takes memory while another measures what is free.
  if (segment_ != SegmentId::gpu) {
    if (auto failure = world_.wait(check_memory_together(local_, world_, size))) return failure;
  }
  for (const Interval piece : pieces) {
    if (auto failure = world_.wait(grow_together(local_, world_, segment_, piece))) return failure;
    pages_.add(piece);
    ContextTable::publish_limits(local_);
  }
  if (verbose_ && world_.rank() == 0) {
    log_line(local_.pe(), concat("the heap grew to ", Bytes{pages_.in_use() + pages_.idle()}));
  }
  return std::nullopt;
}

// Skips the `missing` pages, which will be zero when they are committed.
void Heap::clear(Interval block, const std::vector<Interval>& missing) const {
  const auto clear_up_to = [&](size_t end) {
    std::memset(base() + block.begin, 0, block.overlap({0, end}).size());
  };
  for (const Interval piece : missing) {
    clear_up_to(piece.begin);
    block.begin = std::min(piece.end, block.end);
  }
  clear_up_to(block.end);
}

void Heap::vacate(Interval freed) {
  pages_.vacate(freed, allocator_.hole_after(freed.begin));
  give_back(pages_.take_excess());
  local_.pin_host_heaps();
}

void Heap::give_back(const std::vector<Interval>& pieces) {
  if (pieces.empty()) return;
  const CancellationBlocked uncancelled;
  for (const Interval piece : pieces) local_.release(segment_, piece);
}

void Heap::explain(size_t size, const JobError& failure) {
  if (std::exchange(explained_, true) && !verbose_) return;
  if (!failure.reports()) return;
  log_line(local_.pe(), concat("cannot allocate ", Bytes{size}, " of symmetric ",
                               segment_ == SegmentId::gpu ? "GPU " : "",
                               "memory, so the call returns NULL: ", failure.what()));
}

std::span<const std::byte> Heap::block_holding(size_t offset) const {
  const std::lock_guard lock(mutex_);
  const bool is_line = is_among_nic_words(base() + offset);
  const size_t origin = is_line ? nic_words_.begin : 0;
  const auto block = (is_line ? nic_lines_ : allocator_).block_before(offset - origin);
  if (!block || offset - origin - block->first >= block->second) return {};
  return {base() + origin + block->first, block->second};
}

Interval Heap::find(const void* block) const {
  const size_t offset = reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(base());
  if (offset >= local_.memory()[segment_].size()) {
    fail(block, " is not in the symmetric heap; pass what shmem_malloc or its like returned");
  }
  const std::optional<size_t> size = is_among_nic_words(block)
                                         ? nic_lines_.block_size(offset - nic_words_.begin)
                                         : allocator_.block_size(offset);
  if (!size) {
    fail(block, " is not the start of a live block; it was freed already, or points inside one");
  }
  return {offset, offset + *size};
}

// GPU kernels assume the 256-byte alignment of cudaMalloc.
size_t Heap::least_alignment() const { return segment_ == SegmentId::gpu ? 256 : 1; }

std::byte* Heap::base() const { return local_.memory()[segment_].base(); }

}  // namespace transom
