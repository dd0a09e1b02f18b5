#include <algorithm>
#include <cstring>

#include "collective/collective.h"
#include "collective/steps.h"

namespace transom {
namespace {

// Forwarding moves each block about log2(members) / 2 times. That pays when it saves many messages.
constexpr size_t largest_forwarded_block = 256;
constexpr int fewest_forwarding_members = 32;

// Many elements with a small stride are cheaper to fetch with their gaps than one by one.
constexpr size_t widest_fetched_stride = 256;
constexpr size_t fewest_fetched_together = 16;
constexpr size_t fetch_size = 128 * KiB;

struct Strided {
  std::byte* start;
  size_t stride;

  Strided operator+(size_t elements) const { return {start + elements * stride, stride}; }
};

void copy_elements(Strided to, const std::byte* from, size_t from_stride, size_t count,
                   size_t width) {
  for (size_t i = 0; i < count; ++i) copy_value((to + i).start, from + i * from_stride, width);
}

size_t members_of(const Group& group) { return static_cast<size_t>(group.size()); }

bool fits_sync_buffer(Group& group, size_t block) {
  return members_of(group) * block <= group.sync_buffer().capacity() / members_of(group);
}

// Every member receives the whole matrix of blocks in one round, and keeps its own column.
Async<> transpose_in_round(Group& group, std::byte* dest, const std::byte* source, size_t block) {
  const size_t row = members_of(group) * block;
  const auto rank = static_cast<size_t>(group.rank());
  return assemble(group, members_of(group) * row, {rank * row, row}, source,
                  {dest, block, members_of(group), rank * block, row});
}

// Bruck's algorithm. Blocks are stored by distance to their target; dest is the receive buffer.
Async<> forward_blocks(Group& group, Address dest, const std::byte* source, size_t block) {
  const size_t members = members_of(group);
  const auto rank = static_cast<size_t>(group.rank());
  const Scratch held(members * block);
  const Scratch packed(members * block);
  std::rotate_copy(source, source + rank * block, source + members * block, held.data());
  const auto each_moving = [&](int step, auto&& visit) {
    size_t size = 0;
    for (size_t distance = 1; distance < members; ++distance) {
      if ((distance >> step & 1) == 0) continue;
      visit(held.data() + distance * block, size);
      size += block;
    }
    return size;
  };

  co_await group.sync();
  for (int step = 0; step < doubling_steps(group.size()); ++step) {
    const size_t size = each_moving(
        step, [&](std::byte* mine, size_t at) { std::memcpy(packed.data() + at, mine, block); });
    const Hop hop = between_pes(rotation_hop(group.rank(), group.size(), step),
                                [&](int other) { return group.world_pe(other); });
    co_await group.sync_buffer().relay(step, hop, {packed.data(), size}, dest);
    each_moving(
        step, [&](std::byte* mine, size_t at) { std::memcpy(mine, group.own(dest + at), block); });
  }
  for (size_t distance = 0; distance < members; ++distance) {
    const size_t origin = (rank + members - distance) % members;
    std::memcpy(group.own(dest + origin * block), held.data() + distance * block, block);
  }
}

// Each PE starts with its successor, so that the PEs do not all write to the same target at once.
Async<> put_blocks_to_all(Group& group, Address dest, const std::byte* source, size_t block) {
  const Address mine = dest + static_cast<size_t>(group.rank()) * block;
  const size_t size = members_of(group) * block;
  std::optional<Scratch> copy;
  if (overlap(group.own(dest), size, source, size)) {
    std::memcpy(copy.emplace(size).data(), source, size);
    source = copy->data();
  }
  co_await group.sync();
  for (int distance = 1; distance <= group.size(); ++distance) {
    const int rank = (group.rank() + distance) % group.size();
    const std::byte* theirs = source + static_cast<size_t>(rank) * block;
    if (rank == group.rank()) {
      std::memcpy(group.own(mine), theirs, block);
    } else {
      co_await group.transfers().put(mine, theirs, block, group.world_pe(rank), Mode::nonblocking);
    }
  }
  co_await group.transfers().quiet();
  co_await group.sync();
}

// Some elements may arrive only when the caller awaits Transfers::finish().
Async<> fetch_elements(Group& group, Strided to, Address from, int pe, Spacing spacing) {
  const size_t count = spacing.count;
  const size_t width = spacing.width;
  const size_t stride = spacing.source_stride;
  if (const std::byte* there = view(group, from, pe)) {
    co_return copy_elements(to, there, stride, count, width);
  }
  Transfers& transfers = group.transfers();
  if (stride > widest_fetched_stride || count < fewest_fetched_together) {
    for (size_t i = 0; i < count; ++i) {
      co_await transfers.get((to + i).start, from + i * stride, width, pe, Mode::nonblocking);
    }
    co_return;
  }
  const size_t at_once = std::min(count, fetch_size / stride);
  const Scratch buffer(at_once * stride);
  for (size_t done = 0; done < count; done += at_once) {
    const size_t now = std::min(at_once, count - done);
    co_await transfers.get(buffer.data(), from + done * stride, (now - 1) * stride + width, pe,
                           Mode::blocking);
    copy_elements(to + done, buffer.data(), stride, now, width);
  }
}

Async<> fetch_blocks(Group& group, Strided to, Address source, Spacing spacing) {
  const Address mine =
      source + static_cast<size_t>(group.rank()) * spacing.count * spacing.source_stride;
  co_await group.sync();
  for (int distance = 1; distance <= group.size(); ++distance) {
    const int rank = (group.rank() + distance) % group.size();
    co_await fetch_elements(group, to + static_cast<size_t>(rank) * spacing.count, mine,
                            group.world_pe(rank), spacing);
  }
  co_await group.transfers().finish();
  co_await group.sync();
}

bool is_forwarded(const Group& group, size_t block) {
  return group.layout().hosts() > 1 && group.size() >= fewest_forwarding_members &&
         block <= largest_forwarded_block;
}

// The elements pass through a dense copy: of the source if `sends_packed`, or else of the result.
Async<> exchange_packed(Group& group, Address dest, Address source, Spacing spacing,
                        bool sends_packed) {
  const size_t width = spacing.width;
  const size_t block = spacing.count * width;
  const size_t elements = members_of(group) * spacing.count;
  const Scratch packed(elements * width);
  const Strided dense{packed.data(), width};
  if (sends_packed) {
    copy_elements(dense, group.own(source), spacing.source_stride, elements, width);
    if (spacing.dest_stride == width) {
      co_await alltoall(group, dest, packed.data(), block);
      co_return;
    }
    co_await transpose_in_round(group, packed.data(), packed.data(), block);
  } else {
    co_await fetch_blocks(group, dense, source, spacing);
  }
  copy_elements({group.own(dest), spacing.dest_stride}, packed.data(), width, elements, width);
}

}  // namespace

Async<> alltoall(Group& group, Address dest, const std::byte* source, size_t block) {
  if (fits_sync_buffer(group, block))
    return transpose_in_round(group, group.own(dest), source, block);
  if (is_forwarded(group, block)) return forward_blocks(group, dest, source, block);
  return put_blocks_to_all(group, dest, source, block);
}

Async<> alltoall_strided(Group& group, Address dest, Address source, Spacing spacing) {
  const auto [count, width, dest_stride, source_stride] = spacing;
  const size_t block = count * width;
  const size_t elements = members_of(group) * count;
  const std::byte* own_source = group.own(source);
  const Strided own_dest{group.own(dest), dest_stride};
  const bool dest_is_dense = dest_stride == width;
  if (dest_is_dense && source_stride == width) return alltoall(group, dest, own_source, block);

  const bool sends_packed =
      fits_sync_buffer(group, block) || (dest_is_dense && is_forwarded(group, block));
  if (!sends_packed && !overlap(own_dest.start, (elements - 1) * dest_stride + width, own_source,
                                (elements - 1) * source_stride + width)) {
    return fetch_blocks(group, own_dest, source, spacing);
  }
  return exchange_packed(group, dest, source, spacing, sends_packed);
}

}  // namespace transom
