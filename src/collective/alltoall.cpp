#include "collective/alltoall.h"

#include <algorithm>

#include "collective/on_gpu.h"

namespace transom {
namespace {

// For a flat group, and blocks that lie side by side.
[[gnu::always_inline]] inline Async<> exchange_in_round(const Alltoall& it, std::byte* dest,
                                                        const std::byte* source) {
  const size_t own = static_cast<size_t>(it.group.rank()) * it.block();
  copy_value(dest + own, source + own, it.block());
  return it.group.rounds().exchange({dest, source, it.block()}, it.block());
}

Async<> exchange_packed(const Alltoall& it) {
  const size_t size = it.members() * it.block();
  std::byte* packed = it.group.rounds().room_for(size);
  copy_blocks(packed, it.group.own(it.source), it.packing(it.members()));
  Async<> round = exchange_in_round(it, packed + size, packed);
  it.group.rounds().keep({it.group.own(it.dest), packed + size, it.unpacking(it.members())});
  return round;
}

// Every member receives the whole matrix of blocks in one round, and keeps its own column.
Async<> transpose(Alltoall it) {
  const size_t row = it.members() * it.block();
  const auto rank = static_cast<size_t>(it.group.rank());
  const Scratch packed(row);
  copy_blocks(packed.data(), it.group.own(it.source), it.packing(it.members()));
  const Blocks column{it.block(), row, it.block(), it.members()};
  co_await assemble(it.group, it.members() * row, {rank * row, row}, packed.data(), packed.data(),
                    rank * it.block(), column);
  copy_blocks(it.group.own(it.dest), packed.data(), it.unpacking(it.members()));
}

// Bruck's algorithm. Blocks are held by their distance to their target.
Async<> forward_blocks(Alltoall it) {
  Group& group = it.group;
  const size_t members = it.members();
  const size_t block = it.block();
  const auto rank = static_cast<size_t>(group.rank());
  const Scratch scratch(3 * members * block);
  std::byte* held = scratch.data();
  std::byte* sent = held + members * block;
  std::byte* received = sent + members * block;
  copy_blocks(sent, group.own(it.source), it.packing(members));
  std::rotate_copy(sent, sent + rank * block, sent + members * block, held);
  const auto each_moving = [&](int step, auto&& visit) {
    size_t size = 0;
    for (size_t distance = 1; distance < members; ++distance) {
      if ((distance >> step & 1) == 0) continue;
      visit(held + distance * block, size);
      size += block;
    }
    return size;
  };
  const auto pe_of = [&](int other) { return group.world_pe(other); };
  for (int step = 0; step < doubling_steps(group.size()); ++step) {
    const size_t size =
        each_moving(step, [&](std::byte* mine, size_t at) { copy_value(sent + at, mine, block); });
    const Exchange rotation{between_pes(rotation_hop(group.rank(), group.size(), step), pe_of),
                            Ranges::of(sent, size), Ranges::of(received, size)};
    co_await perform(group, {&rotation, 1}, SentFrom::scratch);
    each_moving(step, [&](std::byte* mine, size_t at) { copy_value(mine, received + at, block); });
  }
  for (size_t distance = 0; distance < members; ++distance) {
    const auto origin = static_cast<int>((rank + members - distance) % members);
    copy_blocks(group.own(it.dest_of(origin)), held + distance * block, it.unpacking());
  }
}

// Partners that a PE exchanges blocks with at a time.
constexpr int partners_at_once = 8;

// Each block goes straight to its target: in a message, or within a host by a copy if it is long.
struct Pairs : Alltoall {
  bool reads_neighbours;
  std::byte* held;  // for an alltoall in place: the blocks that have come, by rank

  Async<> read_block_of(int pe) const {
    const int rank = group.rank_of(pe);
    const Address from = source_of(group.rank());
    if (held != nullptr) return load(group, held + rank * block(), from, packing(), pe);
    return load(group, group.own(dest_of(rank)), from, moving(), pe);
  }
};

// Strided elements are packed, in pieces that stay in the cache.
Async<> exchange_with(const Pairs& it, std::span<const int> ranks) {
  Group& group = it.group;
  const size_t count = it.spacing.count;
  const size_t width = it.spacing.width;
  const size_t dest_stride = it.spacing.dest_stride;
  const size_t source_stride = it.spacing.source_stride;
  const size_t most = std::clamp<size_t>(Channel::eager_limit / width, 1, count);
  const bool packs = !it.packing().contiguous();
  const bool unpacks = it.held == nullptr && !it.unpacking().contiguous();
  const Scratch room(packs || unpacks ? 2 * ranks.size() * most * width : 0);
  std::array<Exchange, partners_at_once> steps;
  for (size_t done = 0; done < count; done += most) {
    const size_t now = std::min(most, count - done);
    for (size_t i = 0; i < ranks.size(); ++i) {
      const std::byte* from = group.own(it.source_of(ranks[i]) + done * source_stride);
      std::byte* to = group.own(it.dest_of(ranks[i]) + done * dest_stride);
      if (it.held != nullptr) to = it.held + ranks[i] * it.block() + done * width;
      if (unpacks) to = room.data() + 2 * i * most * width;
      if (packs) {
        std::byte* packed = room.data() + (2 * i + 1) * most * width;
        copy_blocks(packed, std::exchange(from, packed), {width, source_stride, width, now});
      }
      const int pe = group.world_pe(ranks[i]);
      steps[i] = {{pe, pe}, Ranges::of(from, now * width), Ranges::of(to, now * width)};
    }
    co_await perform(group, {steps.data(), ranks.size()},
                     packs ? SentFrom::scratch : SentFrom::arrays);
    for (size_t i = 0; i < ranks.size() && unpacks; ++i) {
      copy_blocks(group.own(it.dest_of(ranks[i]) + done * dest_stride),
                  steps[i].received.first.data(), {dest_stride, width, width, now});
    }
    co_await group.pause_after(ranks.size() * now * width);
  }
}

Async<> exchange_in_pairs(Alltoall call) {
  Group& group = call.group;
  const Parties locals = group.layout().locals();
  const Scratch held(call.is_in_place() ? call.members() * call.block() : 0);
  const bool is_long = call.block() > largest_small_value(group);
  const bool would_read = locals.count() > (is_long ? 1 : partners_at_once);
  CommonArrays common(call.source, call.source);
  if (would_read) co_await common.sync(group, Among::host);
  const Pairs it{call, would_read && common, held.data()};
  for (int first = 0; first < group.size(); first += partners_at_once) {
    std::array<int, partners_at_once> ranks;
    size_t count = 0;
    for (int turn = first; turn < std::min(first + partners_at_once, group.size()); ++turn) {
      const int rank = partner_in_turn(group.rank(), group.size(), turn);
      const bool is_read = it.reads_neighbours ? group.layout().is_local(group.world_pe(rank))
                                               : rank == group.rank();
      if (!is_read) ranks[count++] = rank;
    }
    if (count != 0) co_await exchange_with(it, {ranks.data(), count});
  }
  // The members do not all begin with the same one.
  for (int turn = 0; turn < (it.reads_neighbours ? locals.count() : 1); ++turn) {
    co_await it.read_block_of(locals[(locals.own + turn) % locals.count()]);
  }
  if (it.reads_neighbours) co_await group.rounds().sync(Among::host);
  if (it.held != nullptr)
    co_await copy(group, group.own(it.dest), it.held, it.unpacking(it.members()));
}

}  // namespace

Async<> alltoall(Group& group, Address dest, Address source, Spacing spacing) {
  const bool is_dense =
      spacing.dest_stride == spacing.width && spacing.source_stride == spacing.width;
  if (is_dense) spacing = Spacing::dense(spacing.count * spacing.width);
  if (on_gpu(dest) || on_gpu(source)) return alltoall_on_gpu(group, dest, source, spacing);
  const Alltoall it{group, dest, source, spacing};
  const Layout& layout = group.layout();
  if (layout.is_flat() && it.block() <= largest_small_value(group)) {
    if (!is_dense || it.is_in_place()) return exchange_packed(it);
    return exchange_in_round(it, group.own(dest), group.own(source));
  }
  if (it.members() * it.block() <= largest_assembled_value(group) / it.members())
    return transpose(it);
  switch (alltoall_method(layout.hosts(), layout.most_on_a_host(), it.block())) {
    case AlltoallMethod::forwarding: return forward_blocks(it);
    case AlltoallMethod::agents: return exchange_by_agents(it);
    case AlltoallMethod::pairs: break;
  }
  return exchange_in_pairs(it);
}

}  // namespace transom
