#include <algorithm>
#include <vector>

#include "collective/collective.h"
#include "collective/gpu_arithmetic.h"
#include "collective/slice_reader.h"

namespace transom {
namespace {

// One symmetric array on several PEs.
struct Arrays {
  Address address;
  std::span<const int> pes;
};

// Combines one slice of the sources, in order, into the dests. No other PE touches that slice, so
// source and dest may be the same array. One PE computes the result, so all get the same bits.
Async<> combine_slice(Group& group, Arrays dests, Arrays sources, Slice slice, Combine combine) {
  if (slice.size == 0) co_return;
  SliceReader reader(group, sources.pes, sources.address, slice);
  const Scratch scratch(reader.largest_block());
  while (reader.advance()) {
    const size_t offset = reader.block().offset;
    const size_t size = reader.block().size;
    co_await reader.fetch(0);
    const std::byte* result = reader.read(0);
    for (size_t index = 1; index < sources.pes.size(); ++index) {
      co_await reader.fetch(index);
      combine(scratch.data(), result, reader.read(index), size);
      result = scratch.data();
    }
    for (const int pe : dests.pes)
      co_await store(group, dests.address + offset, result, Blocks::of(size), pe);
  }
  co_await group.transfers().quiet();
}

// Each leader combines one block of the leaders' operands in its dest, and all then gather the
// blocks. So a host sends and receives less than twice the array.
Async<> combine_in_blocks(Group& group, RoundValue value, Combine combine) {
  const Parties leaders = group.layout().leaders();
  const Partition blocks(value.size, leaders.count());
  const std::vector<BlockHop> hops = reduce_scatter_hops(leaders.own, leaders.count());
  if (leaders.count() % 2 != 0) {
    // The first step neither sends nor receives this block.
    const BlockRange idle{(leaders.own + leaders.count() / 2) % leaders.count(), 1};
    const std::span to = blocks.ranges(value.out, idle).first;
    co_await copy(group, to.data(), value.in + (to.data() - value.out), Blocks::of(to.size()));
  }
  const Scratch incoming(blocks.ranges(value.out, hops.front().received).size());
  for (const BlockHop& each : hops) {
    const Ranges sums = blocks.ranges(value.out, each.received);
    const Ranges own = blocks.ranges(value.in, each.received);
    const size_t first = sums.first.size();
    const Exchange step{{leaders[each.hop.to], leaders[each.hop.from]},
                        blocks.ranges(value.in, each.sent),
                        {{incoming.data(), first}, {incoming.data() + first, sums.second.size()}}};
    co_await perform(group, {&step, 1}, SentFrom::arrays);
    combine(sums.first.data(), own.first.data(), incoming.data(), first);
    combine(sums.second.data(), own.second.data(), incoming.data() + first, sums.second.size());
    value.in = value.out;
    co_await group.pause_after(sums.size());
  }
  co_await gather_among_leaders(group, value.out, blocks, SentFrom::arrays);
}

Async<> combine_among_leaders(Group& group, RoundValue value, Combine combine) {
  const int hosts = group.layout().hosts();
  // What arrives is then still in the cache when it is combined.
  const size_t piece = std::min<size_t>(hosts, 16) * 512 * KiB;
  for (size_t done = 0; done < value.size; done += piece) {
    const RoundValue part{value.out + done, value.in + done, std::min(piece, value.size - done)};
    if (is_large(part.size, hosts)) {
      co_await combine_in_blocks(group, part, combine);
    } else {
      co_await group.rounds().combine(Among::leaders, part, combine);
    }
  }
}

// Gives the result to all members of the host. They all send before they receive, so a piece must
// leave without waiting for its receiver.
Async<> combine_in_messages(Group& group, RoundValue value, Combine combine) {
  for (size_t done = 0; done < value.size; done += Channel::eager_limit) {
    const size_t size = std::min(Channel::eager_limit, value.size - done);
    co_await group.rounds().combine(Among::host, {value.out + done, value.in + done, size},
                                    combine);
    co_await group.pause_after(size);
  }
}

[[gnu::noinline]] Async<> reduce_in_steps(Group& group, Address dest, Address source, size_t size,
                                          Combine combine) {
  const Layout& layout = group.layout();
  const Parties locals = layout.locals();
  const bool one_host = layout.hosts() == 1;
  if (locals.count() > 1 || one_host) {
    CommonArrays common(dest, source);
    co_await common.sync(group, Among::host);
    if (!common) {
      co_await combine_in_messages(group, {group.own(dest), group.own(source), size}, combine);
    } else {
      const Arrays dests{dest, one_host ? locals.pes : locals.pes.first(1)};
      co_await combine_slice(group, dests, {source, locals.pes},
                             slice_of(size, locals.own, locals.count()), combine);
    }
    if (one_host) {
      co_await group.sync();
      co_return;
    }
    co_await group.rounds().gather(layout.leader());
    source = dest;
  }
  if (layout.leads())
    co_await combine_among_leaders(group, {group.own(dest), group.own(source), size}, combine);
  co_await broadcast_on_host(group, dest, dest, size, layout.leader());
}

// There is no separate step within each host, since a host's GPUs need not reach each other.
[[gnu::noinline]] Async<> reduce_on_gpu(Group& group, Address dest, Address source, size_t size,
                                        Operation operation) {
  co_await group.sync();
  const bool is_done = co_await reduce_slice_on_gpu(group, dest, source, size, operation);
  if (!is_done) {
    const std::vector<int> pes = group.members().world_pes();
    co_await combine_slice(group, {dest, pes}, {source, pes},
                           slice_of(size, group.rank(), group.size()), kernel_for(operation));
  }
  co_await group.sync();
}

}  // namespace

Async<> reduce(Group& group, Address dest, Address source, size_t size, Operation operation) {
  if (on_gpu(dest) || on_gpu(source)) return reduce_on_gpu(group, dest, source, size, operation);
  const Combine combine = kernel_for(operation);
  if (size > largest_small_value(group)) return reduce_in_steps(group, dest, source, size, combine);
  return group.rounds().combine(Among::all, {group.own(dest), group.own(source), size}, combine);
}

}  // namespace transom
