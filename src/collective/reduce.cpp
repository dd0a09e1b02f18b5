#include <algorithm>
#include <vector>

#include "collective/collective.h"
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
    for (const int pe : dests.pes) co_await store(group, dests.address + offset, result, size, pe);
  }
  co_await group.transfers().quiet();
}

// Each leader combines one slice and sends it to the others, so a host sends and receives less than
// twice the array. Each leader reads its own host first, to spread the load.
Async<> combine_slices_of_leaders(Group& group, Address dest, size_t size, Combine combine) {
  const Layout& layout = group.layout();
  std::vector<int> leaders(layout.leaders.size());
  std::ranges::rotate_copy(layout.leaders, layout.leaders.begin() + layout.host, leaders.begin());
  const Slice slice = slice_of(size, layout.host, layout.hosts());
  co_await combine_slice(group, {dest, std::span(leaders).first(1)}, {dest, leaders}, slice,
                         combine);

  const Address result = dest + slice.offset;
  for (const int pe : std::span(leaders).subspan(1)) {
    co_await group.transfers().put(result, group.own(result), slice.size, pe, Mode::nonblocking);
  }
  co_await group.transfers().quiet();
  co_await group.sync_buffer().sync_leaders();
}

[[gnu::noinline]] Async<> reduce_large(Group& group, Address dest, Address source, size_t size,
                                       Combine combine) {
  const Layout& layout = group.layout();
  const std::span locals(layout.locals);
  const bool alone = layout.hosts() == 1;
  co_await group.sync_buffer().enter_host();
  const Arrays dests{dest, alone ? locals : locals.first(1)};
  co_await combine_slice(group, dests, {source, locals},
                         slice_of(size, layout.place, static_cast<int>(locals.size())), combine);
  co_await group.sync();
  if (alone) co_return;

  if (layout.leads() && is_large(size, layout.hosts())) {
    co_await combine_slices_of_leaders(group, dest, size, combine);
  } else if (layout.leads()) {
    co_await combine_leaders(group, dest, size, combine);
  }
  co_await broadcast_on_host(group, dest, dest, size, layout.leader());
}

// The CPU cannot read GPU memory in place, so there is no separate step within each host.
[[gnu::noinline]] Async<> reduce_on_gpu(Group& group, Address dest, Address source, size_t size,
                                        Combine combine) {
  const std::vector<int> pes = group.members().world_pes();
  co_await group.sync();
  co_await combine_slice(group, {dest, pes}, {source, pes},
                         slice_of(size, group.rank(), group.size()), combine);
  co_await group.sync();
}

}  // namespace

Async<> reduce(Group& group, Address dest, Address source, size_t size, Combine combine) {
  if (on_gpu(dest) || on_gpu(source)) return reduce_on_gpu(group, dest, source, size, combine);
  if (size > group.sync_buffer().capacity())
    return reduce_large(group, dest, source, size, combine);
  copy_value(group.sync_buffer().value(), group.own(source), size);
  return group.sync_buffer().round(size, combine, {group.own(dest), size});
}

}  // namespace transom
